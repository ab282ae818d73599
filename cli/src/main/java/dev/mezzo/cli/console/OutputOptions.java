package dev.mezzo.cli.console;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.mezzo.io.Output;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/**
 * Checks a command's outputs before its work starts. Without {@code --overwrite}, only a plot, vectors, a profile or a policy
 * replaces anything, and that is an earlier file of its own kind.
 */
public final class OutputOptions {
    private static final int BYTES_TO_TELL = 4096;
    private static final String PNG = "\\x89PNG.*";

    @Option(names = "--overwrite", order = 90, description = "Lets an output replace a model, a run or another file.")
    boolean overwrite;

    public boolean overwrites() {
        return overwrite;
    }

    /** Returns the output for a model or a run, which is yet to be checked as a file or as a folder. */
    public Output to(Path path, @Nullable Path... inputs) {
        return Output.to(path)
                .withInputs(Stream.of(inputs).filter(Objects::nonNull).toArray(Path[]::new))
                .withOverwrite(overwrite);
    }

    public Output plot(Path file, @Nullable Path... inputs) throws IOException {
        requireEnding("--plot", file, ".png");
        Plots.requireFonts();
        return result(file, PNG, inputs);
    }

    /** Checks the file for a picture without text, which may replace an earlier one. */
    public Output picture(Path file, @Nullable Path... inputs) throws IOException {
        requireEnding("--out", file, ".png");
        return result(file, PNG, inputs);
    }

    public Output vectors(Path file, @Nullable Path... inputs) throws IOException {
        requireEnding("--out", file, ".npy");
        return result(file, "\\x93NUMPY.*", inputs);
    }

    public Output profile(Path file, @Nullable Path... inputs) throws IOException {
        requireEnding("--profile", file, ".json");
        return result(file, "\\{\"traceEvents\":.*", inputs);
    }

    public Output policy(Path file, @Nullable Path... inputs) throws IOException {
        return result(file, "mezzo-policy .*", inputs);
    }

    private Output result(Path file, String signature, @Nullable Path... inputs) throws IOException {
        boolean earlier = false;
        if (Files.isRegularFile(file)) {
            try (InputStream in = Files.newInputStream(file)) {
                earlier = new String(in.readNBytes(BYTES_TO_TELL), ISO_8859_1).matches("(?s)" + signature);
            }
        }
        return to(file, inputs).withOverwrite(overwrite || earlier).checkFile();
    }

    private static void requireEnding(String flag, Path file, String ending) {
        if (!file.toString().toLowerCase(Locale.ROOT).endsWith(ending)) {
            throw new IllegalArgumentException(
                    "%s writes %s files, and %s is none; end its name with %2$s".formatted(flag, ending, file));
        }
    }
}
