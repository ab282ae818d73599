package dev.mezzo.io.spi;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Tells a model's own files from the rest of the machine, to which a download must not lead by a name or by a link. */
public final class OwnFiles {
    private OwnFiles() {}

    /** Whether a path that a file spells stays at or below the folder that it starts from, on any system. */
    public static boolean staysInside(String relative) {
        return relative.matches("[^/\\\\:\\x00][^\\\\:\\x00]*") && !("/" + relative + "/").contains("/../");
    }

    /**
     * Whether an existing file really lies under the folder where {@code anchor} is, or really is if it is a link. In Hugging Face's cache, each file under
     * CACHE/models--NAME/snapshots is a link into models--NAME/blobs, and that may be one into CACHE/blobs.
     */
    public static boolean belongsWith(Path file, Path anchor) throws IOException {
        Path folder =
                Objects.requireNonNull(anchor.toAbsolutePath().getParent()).toRealPath();
        List<Path> own = new ArrayList<>(
                List.of(folder, Objects.requireNonNull(anchor.toRealPath().getParent())));
        for (Path above = folder; above != null; above = above.getParent()) {
            if (above.endsWith("snapshots")) {
                own.add(above.resolveSibling("blobs"));
                own.add(above.resolveSibling("../blobs").normalize());
                break;
            }
        }
        return own.stream().anyMatch(file.toRealPath()::startsWith);
    }
}
