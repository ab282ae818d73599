package dev.mezzo.cli.input;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.FilterReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.Reader;
import java.nio.charset.Charset;
import java.nio.charset.CodingErrorAction;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;

/**
 * A file or pipe of text, whose characters are passed on as they are.
 *
 * @param encoding holds unless the file starts with a byte-order mark
 */
public record TextFile(Path path, Charset encoding) {
    /** The most that is held at once: a whole text or table, or one line of a stream. */
    private static final int MAX_SIZE = 512 << 20;

    public TextFile(Path path) {
        this(path, UTF_8);
    }

    /** Returns the whole text, with "\n" for every kind of line ending. */
    public String read() throws IOException {
        if (Files.isRegularFile(path) && Files.size(path) > MAX_SIZE) {
            throw tooLong();
        }
        try (BufferedReader reader = open(false)) {
            return withUnixLineEndings(reader.readAllAsString());
        }
    }

    public static String withUnixLineEndings(String text) {
        return text.replace("\r\n", "\n").replace('\r', '\n');
    }

    /** Opens the text for reading line by line, which needs no limit on the file's size. */
    BufferedReader lines() throws IOException {
        return open(true);
    }

    private BufferedReader open(boolean byLine) throws IOException {
        if (Files.isDirectory(path)) {
            throw new IOException("%s is a folder; pass a text file".formatted(path));
        }
        BOMInputStream in = BOMInputStream.builder()
                .setInputStream(Files.newInputStream(path))
                .setByteOrderMarks(
                        ByteOrderMark.UTF_8,
                        ByteOrderMark.UTF_16LE,
                        ByteOrderMark.UTF_16BE,
                        ByteOrderMark.UTF_32LE,
                        ByteOrderMark.UTF_32BE)
                .get();
        Charset charset = Charset.forName(Objects.requireNonNullElse(in.getBOMCharsetName(), encoding.name()));
        // No text has a NUL, so it can stand for bytes that do not decode, and show in which line they are.
        var decoder = charset.newDecoder()
                .onMalformedInput(CodingErrorAction.REPLACE)
                .onUnmappableCharacter(CodingErrorAction.REPLACE)
                .replaceWith("\0");
        return new BufferedReader(new Checked(new InputStreamReader(in, decoder), charset, byLine));
    }

    private IOException tooLong() {
        return new IOException("%s is over the limit of %d MiB; pass a part of it".formatted(path, MAX_SIZE >> 20));
    }

    private final class Checked extends FilterReader {
        private final Charset charset;
        private final boolean byLine;
        private long line = 1;
        private long held;
        private char previous;

        Checked(Reader in, Charset charset, boolean byLine) {
            super(in);
            this.charset = charset;
            this.byLine = byLine;
        }

        @Override
        public int read(char[] buffer, int offset, int length) throws IOException {
            int count = super.read(buffer, offset, length);
            for (int i = offset; i < offset + count; previous = buffer[i++]) {
                if (buffer[i] == 0) {
                    throw new IOException(
                            ("%s is not %s text (see line %d); unpack or export it as UTF-8 text without NUL bytes,"
                                            + " or name its encoding, as in --encoding windows-1252")
                                    .formatted(path, charset, line));
                } else if (buffer[i] == '\r' || (buffer[i] == '\n' && previous != '\r')) {
                    line++;
                    held = byLine ? 0 : held;
                } else if (++held > MAX_SIZE) {
                    throw tooLong();
                }
            }
            return count;
        }
    }
}
