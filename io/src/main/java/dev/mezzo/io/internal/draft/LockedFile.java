package dev.mezzo.io.internal.draft;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A temporary file that a save holds. The system releases the lock however the process ends, which tells the remains of
 * a killed save from one that is under way.
 *
 * @param isLocked false on a file system without locks
 */
record LockedFile(Path path, FileChannel channel, boolean isLocked) implements Closeable {
    /** What this process holds, and must not open again: closing any channel on a file drops its lock. */
    private static final Set<Path> HELD = ConcurrentHashMap.newKeySet();

    /** Opens or makes the file at a real path, unless another save holds it or has just deleted it. */
    static Optional<LockedFile> claim(Path path) throws IOException {
        if (!HELD.add(path)) {
            return Optional.empty();
        }
        Optional<LockedFile> claimed = Optional.empty();
        try {
            FileChannel channel = FileChannel.open(path, CREATE, WRITE, NOFOLLOW_LINKS);
            claimed = lock(path, channel);
            if (claimed.isEmpty()) {
                channel.close();
            }
            return claimed;
        } finally {
            if (claimed.isEmpty()) {
                HELD.remove(path);
            }
        }
    }

    private static Optional<LockedFile> lock(Path path, FileChannel channel) {
        try {
            // A byte past any content, since on Windows a lock also keeps readers out.
            return channel.tryLock(Long.MAX_VALUE - 1, 1, false) != null && Files.exists(path)
                    ? Optional.of(new LockedFile(path, channel, true))
                    : Optional.empty();
        } catch (OverlappingFileLockException _) {
            return Optional.empty();
        } catch (IOException _) {
            return Optional.of(new LockedFile(path, channel, false));
        }
    }

    @Override
    public void close() throws IOException {
        try {
            channel.close();
        } finally {
            HELD.remove(path);
        }
    }
}
