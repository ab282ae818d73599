package dev.mezzo.io;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The temporary file that a save fills before it takes the target's place. Its writer holds a lock, which the system
 * releases however the process ends. That tells the draft of a killed save from that of one still under way.
 */
final class Draft implements Closeable {
    private static final String SUFFIX = ".tmp";

    /** The names of this process's drafts, which it must not open again: closing any channel on a file drops its lock. */
    private static final Set<String> OWN = ConcurrentHashMap.newKeySet();

    private final Path path;
    private final FileChannel channel;

    private Draft(Path path) throws IOException {
        this.path = path;
        // For Ctrl-C. Unlike a shutdown hook, this waits for a program's own hooks, which may be saving.
        path.toFile().deleteOnExit();
        OWN.add(name(path));
        try {
            this.channel = FileChannel.open(path, CREATE_NEW, WRITE);
        } catch (IOException e) {
            OWN.remove(name(path));
            throw e;
        }
    }

    /** Deletes the target's abandoned drafts, whose room may be needed, and starts a new one. */
    static Draft of(Path target) throws IOException {
        // A hash, since the name itself may already be as long as a name can be.
        String prefix = "mezzo-%08x-".formatted(name(target).hashCode());
        deleteAbandoned(Objects.requireNonNull(target.getParent()), prefix);
        while (true) {
            Draft draft = new Draft(target.resolveSibling(prefix + UUID.randomUUID() + SUFFIX));
            if (draft.claim()) {
                return draft;
            }
            draft.close();
        }
    }

    /** Fails if another process has taken this draft for abandoned, in the moment before it was locked. */
    private boolean claim() {
        try {
            return tryLock(channel) && Files.exists(path);
        } catch (IOException _) {
            // Where files cannot be locked, no draft is ever taken for abandoned.
            return true;
        }
    }

    /** Locks a byte past any content, since on Windows a lock also keeps readers out. */
    private static boolean tryLock(FileChannel channel) throws IOException {
        return channel.tryLock(Long.MAX_VALUE - 1, 1, false) != null;
    }

    private static void deleteAbandoned(Path folder, String prefix) {
        try (DirectoryStream<Path> drafts =
                Files.newDirectoryStream(folder, file -> name(file).startsWith(prefix))) {
            for (Path draft : drafts) {
                if (name(draft).endsWith(SUFFIX)
                        && !OWN.contains(name(draft))
                        && Files.isRegularFile(draft, NOFOLLOW_LINKS)) {
                    deleteUnlessLocked(draft);
                }
            }
        } catch (IOException | DirectoryIteratorException _) {
            // A folder may take files without letting them be listed.
        }
    }

    private static void deleteUnlessLocked(Path draft) {
        try (FileChannel channel = FileChannel.open(draft, WRITE)) {
            if (tryLock(channel)) {
                Files.delete(draft);
            }
        } catch (IOException | OverlappingFileLockException _) {
            // It is another user's, or another save has got to it first.
        }
    }

    private static String name(Path file) {
        return String.valueOf(file.getFileName());
    }

    Path path() {
        return path;
    }

    FileChannel channel() {
        return channel;
    }

    /** Deletes the draft, unless it has been renamed. */
    @Override
    public void close() throws IOException {
        try (channel) {
            Files.deleteIfExists(path);
        } finally {
            OWN.remove(name(path));
        }
    }
}
