package dev.mezzo.io.internal.draft;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributeView;
import java.nio.file.attribute.PosixFileAttributes;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;

/** The temporary file that a save fills beside its target, and then renames. */
public final class FileDraft implements Closeable {
    public static final String SUFFIX = ".tmp";

    private final Path target;
    private final LockedFile file;

    private FileDraft(Path target, LockedFile file) {
        this.target = target;
        this.file = file;
    }

    /** Deletes the target's abandoned drafts, whose room may be needed, and starts a new one. */
    public static FileDraft of(Path target) throws IOException {
        // A hash, since the name itself may already be as long as a name can be.
        String prefix =
                "mezzo-%08x-".formatted(String.valueOf(target.getFileName()).hashCode());
        deleteAbandoned(Objects.requireNonNull(target.getParent()), prefix);
        Optional<LockedFile> file = Optional.empty();
        // Another process may take a draft for abandoned in the moment before it is locked.
        while (file.isEmpty()) {
            Path path = target.resolveSibling(prefix + UUID.randomUUID() + SUFFIX);
            deleteOnExit(path);
            file = LockedFile.claim(path);
        }
        FileDraft draft = new FileDraft(target, file.get());
        try {
            copyAccess(target, file.get().path());
            return draft;
        } catch (IOException e) {
            draft.close();
            throw e;
        }
    }

    /** For Ctrl-C. Unlike a shutdown hook, this waits for a program's own hooks, which may be saving. */
    private static void deleteOnExit(Path path) {
        try {
            path.toFile().deleteOnExit();
        } catch (UnsupportedOperationException | IllegalStateException _) {
            // The file is not on the default file system, or the JVM is past that point. The next save deletes it.
        }
    }

    private static void deleteAbandoned(Path folder, String prefix) {
        try (DirectoryStream<Path> drafts = Files.newDirectoryStream(folder, prefix + "*" + SUFFIX)) {
            for (Path draft : drafts) {
                Optional<LockedFile> free =
                        Files.isRegularFile(draft, NOFOLLOW_LINKS) ? LockedFile.claim(draft) : Optional.empty();
                if (free.isPresent()) {
                    try (LockedFile file = free.get()) {
                        if (file.isLocked()) {
                            Files.delete(draft);
                        }
                    }
                }
            }
        } catch (IOException | DirectoryIteratorException _) {
            // A folder may take files without letting them be listed, and a draft may be another user's.
        }
    }

    public FileChannel channel() {
        return file.channel();
    }

    public void commit() throws IOException {
        file.channel().force(true);
        Files.move(file.path(), target, ATOMIC_MOVE);
        forceFolder(Objects.requireNonNull(target.getParent()));
    }

    /** Gives a file the permissions, group and owner of the one that it will replace, if there is one. */
    static void copyAccess(Path from, Path to) throws IOException {
        PosixFileAttributeView view = Files.getFileAttributeView(to, PosixFileAttributeView.class);
        if (view == null || !Files.exists(from)) {
            return;
        }
        PosixFileAttributes old = Files.readAttributes(from, PosixFileAttributes.class);
        if (!old.permissions().equals(view.readAttributes().permissions())) {
            view.setPermissions(old.permissions());
        }
        try {
            view.setGroup(old.group());
            view.setOwner(old.owner());
        } catch (FileSystemException _) {
            // Only a privileged user can give a file away.
        }
    }

    /** Makes the renames in a folder survive a power cut. */
    static void forceFolder(Path folder) {
        try (FileChannel channel = FileChannel.open(folder)) {
            channel.force(true);
        } catch (IOException _) {
            // Not every system can. A power cut may then bring back the old output.
        }
    }

    /** Deletes the draft, unless it has been renamed. */
    @Override
    public void close() throws IOException {
        try (file) {
            Files.deleteIfExists(file.path());
        }
    }
}
