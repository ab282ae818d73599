package dev.mezzo.cli.console;

import dev.mezzo.core.DType;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the commands' flags share: their help, and checks on their values that are made before any work starts. */
public final class Flags {
    public static final List<DType> PRECISIONS = List.of(DType.F32, DType.BF16, DType.F16);

    // Help that several commands share.
    public static final String DEFAULT = ". Default: ${DEFAULT-VALUE}.";
    public static final String PRECISION_HELP = "What autocast lowers to. Default: bf16.";
    public static final String SEED_HELP = "Decides the first weights and the batches" + DEFAULT;
    public static final String FORMATS = "int8|e4m3|mxfp8|mxfp4";
    public static final String THREADS_HELP = "Default: one per processor.";

    private Flags() {}

    public static void requirePrecision(DType precision) {
        if (!PRECISIONS.contains(precision)) {
            throw new IllegalArgumentException(
                    "--precision cannot be %s; use f32, bf16 or f16".formatted(Display.name(precision)));
        }
    }

    public static void requireWithin(String flag, Number value, int least, int most) {
        if (!(value.doubleValue() >= least && value.doubleValue() <= most)) {
            throw new IllegalArgumentException("%s cannot be %s; use %d to %d".formatted(flag, value, least, most));
        }
    }

    /** Refuses a file that cannot be written, or that is one of the command's {@code others}. Changes no file. */
    public static void requireWritable(String flag, Path file, @Nullable Path... others) throws IOException {
        if (Files.exists(file) && !(Files.isRegularFile(file) && Files.isWritable(file))) {
            throw new IOException("%s %s is a folder or cannot be written; name another file".formatted(flag, file));
        }
        for (Path other : others) {
            if (other != null && isSame(file, other)) {
                throw new IOException("%s %s would overwrite %s; name another file".formatted(flag, file, other));
            }
        }
        Path folder = file.toAbsolutePath().resolveSibling("");
        try {
            Files.delete(Files.createTempFile(folder, ".mezzo", null));
        } catch (IOException e) {
            throw new IOException(
                    "%s %s cannot be written: the folder %s %s; name another file"
                            .formatted(
                                    flag,
                                    file,
                                    folder,
                                    Files.isDirectory(folder) ? "takes no new files" : "does not exist"),
                    e);
        }
    }

    private static boolean isSame(Path first, Path second) throws IOException {
        return (Files.exists(first) && Files.exists(second))
                ? Files.isSameFile(first, second)
                : first.toAbsolutePath()
                        .normalize()
                        .equals(second.toAbsolutePath().normalize());
    }
}
