package dev.mezzo.cli.input;

import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import picocli.CommandLine.Option;

/** The flag of every command that reads a text. */
public final class EncodingOption {
    @Option(
            names = "--encoding",
            order = 120,
            paramLabel = "NAME",
            description = "Of a file without a byte-order mark, such as windows-1252. Default: UTF-8.")
    Charset encoding = StandardCharsets.UTF_8;

    public TextFile file(Path path) {
        return new TextFile(path, encoding);
    }
}
