package dev.mezzo.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Checks on the values of flags, made before any work starts. */
final class Flags {
    private Flags() {}

    static void requireWithin(String flag, Number value, int least, int most) {
        if (!(value.doubleValue() >= least && value.doubleValue() <= most)) {
            throw new IllegalArgumentException("%s cannot be %s; use %d to %d".formatted(flag, value, least, most));
        }
    }

    /** Refuses a file that cannot be written, or that is one of the command's {@code others}. Changes no file. */
    static void requireWritable(String flag, Path file, @Nullable Path... others) throws IOException {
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
