package dev.mezzo.io;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributeView;
import java.nio.file.attribute.PosixFileAttributes;
import java.util.Objects;

/** Replaces a file so that, whatever happens meanwhile, it holds either all of its old bytes or all of the new. */
final class AtomicFile {
    private static final int MAX_LINKS = 40;

    interface Content {
        void writeTo(FileChannel out) throws IOException;
    }

    private AtomicFile() {}

    static void write(Path file, Content content) throws IOException {
        Origin origin = new Origin(file);
        // Before following links by hand, since the one behind /dev/stdout may lead to no path.
        boolean exists = Files.exists(file);
        if (exists && !Files.isRegularFile(file)) {
            throw origin.refusal("this is a folder, pipe or device; name a file to write");
        }
        Path target = followLinks(file);
        Path directory = Objects.requireNonNull(target.getParent());
        if (!Files.isDirectory(directory)) {
            throw origin.refusal("there is no folder %s; create it first".formatted(directory));
        }
        // A rename would replace a read-only file without complaint.
        if (exists && !Files.isWritable(target)) {
            throw new AccessDeniedException(file.toString());
        }
        if (!Files.isWritable(directory)) {
            throw new AccessDeniedException(directory.toString());
        }
        try (Draft draft = Draft.of(target)) {
            if (exists) {
                copyAccess(target, draft.path());
            }
            content.writeTo(draft.channel());
            draft.channel().force(true);
            Files.move(draft.path(), target, StandardCopyOption.ATOMIC_MOVE);
        } catch (FileSystemException named) {
            throw named;
        } catch (IOException e) {
            String cause = Thread.currentThread().isInterrupted() ? "the thread was interrupted" : e.getMessage();
            throw new IOException("%s: not written, and left as it was: %s".formatted(file, cause), e);
        }
        persistRename(directory);
    }

    /** Unlike {@code toRealPath}, this also follows a link to a file that is yet to be made. */
    private static Path followLinks(Path file) throws IOException {
        Path target = file.toAbsolutePath();
        for (int links = 0; Files.isSymbolicLink(target); links++) {
            if (links == MAX_LINKS) {
                throw new Origin(file).refusal("its symbolic links form a loop; name another file");
            }
            target = target.resolveSibling(Files.readSymbolicLink(target));
        }
        return target;
    }

    private static void copyAccess(Path from, Path to) throws IOException {
        PosixFileAttributeView view = Files.getFileAttributeView(to, PosixFileAttributeView.class);
        if (view == null) {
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

    private static void persistRename(Path directory) {
        try (FileChannel channel = FileChannel.open(directory)) {
            channel.force(true);
        } catch (IOException _) {
            // Not every system can force a directory. A power cut may then bring back the old file, still whole.
        }
    }
}
