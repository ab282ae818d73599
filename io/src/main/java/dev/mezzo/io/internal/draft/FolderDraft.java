package dev.mezzo.io.internal.draft;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Replaces several files of a folder at one instant. The folder itself stays, since it may be a mount point or
 * someone's working directory, and may hold other files. The work is done in a hidden folder inside it:
 *
 * <ol>
 *   <li>The new files are written to {@code new}.
 *   <li>Each old file gets a second name in {@code old}. Then every name of either model becomes a symbolic link
 *       through {@code current}, which points to {@code old}. Any reader still sees the old model.
 *   <li>One rename points {@code current} to {@code new}. Any reader now sees the new model.
 *   <li>The files that {@code current} points to take the places of their links, and the hidden folder goes.
 * </ol>
 *
 * <p>The last step can be repeated, and also undoes the second. So it is all that a failed or killed save needs.
 *
 * <p>Where the file system has no links, the second step moves the old files instead. Until the last step is done, a
 * reader then finds no config.json, and never a mixture of the two models.
 */
public final class FolderDraft implements Closeable {
    public static final String NAME = ".mezzo-save";

    private static final Comparator<Path> CONFIG_LAST =
            Comparator.comparing(name -> name.toString().equals(ModelFiles.CONFIG));

    private final Path folder;
    private final Path work;
    private final Path oldFiles;
    private final Path newFiles;
    private final Path current;
    private final LockedFile lock;

    /** The nearest of the folder and its parents that was there before. */
    private final Path existing;

    private FolderDraft(Path folder, LockedFile lock, Path existing) {
        this.folder = folder;
        this.work = folder.resolve(NAME);
        this.oldFiles = work.resolve("old");
        this.newFiles = work.resolve("new");
        this.current = work.resolve("current");
        this.lock = lock;
        this.existing = existing;
    }

    /** Starts a save of the folder at a real path, which need not exist. */
    public static FolderDraft of(Path folder) throws IOException {
        Path existing = folder;
        while (!Files.exists(existing)) {
            existing = Objects.requireNonNull(existing.getParent());
        }
        Path work = Files.createDirectories(folder.resolve(NAME));
        LockedFile lock = (Files.isSymbolicLink(work) ? Optional.<LockedFile>empty() : claim(work))
                .orElseThrow(() -> new FileSystemException(
                        folder.toString(),
                        null,
                        "another save is using its %s; wait for it, or name another folder".formatted(NAME)));
        FolderDraft draft = new FolderDraft(folder, lock, existing);
        try {
            draft.settle();
            Files.createDirectory(draft.newFiles);
            return draft;
        } catch (IOException e) {
            draft.close();
            throw e;
        }
    }

    public static void recover(Path given) throws IOException {
        Path work = given.resolve(NAME);
        if (Files.isDirectory(work, NOFOLLOW_LINKS) && Files.exists(work.resolve("old")) && Files.isWritable(work)) {
            Path folder = given.toRealPath();
            Optional<LockedFile> lock = claim(folder.resolve(NAME));
            if (lock.isPresent()) {
                new FolderDraft(folder, lock.get(), folder).close();
            }
        }
    }

    private static Optional<LockedFile> claim(Path work) throws IOException {
        return LockedFile.claim(work.resolve("lock"));
    }

    public Path path() {
        return newFiles;
    }

    public List<Path> files() throws IOException {
        return filesIn(newFiles);
    }

    /** Takes the names of the old files and the new, relative to the folder. */
    public void commit(Set<Path> names) throws IOException {
        // New weights stay as private as the old, even under another name.
        Optional<Path> oldWeights = names.stream()
                .filter(ModelFiles::isWeights)
                .map(folder::resolve)
                .filter(Files::exists)
                .findFirst();
        for (Path name : files()) {
            try (FileChannel file = FileChannel.open(newFiles.resolve(name), WRITE)) {
                Path old = folder.resolve(name);
                FileDraft.copyAccess(Files.exists(old) ? old : oldWeights.orElse(old), newFiles.resolve(name));
                file.force(true);
            }
        }
        Files.createDirectory(oldFiles);
        boolean linking = hasLinks();
        for (Path name : names.stream().sorted(CONFIG_LAST.reversed()).toList()) {
            setAside(name, linking);
        }
        Stream.of(newFiles, oldFiles, work, folder).forEach(FileDraft::forceFolder);
        if (linking) {
            link(current, work.relativize(newFiles));
        } else {
            Files.createFile(current);
        }
        FileDraft.forceFolder(work);
    }

    private boolean hasLinks() {
        try {
            Files.delete(Files.createLink(work.resolve("trial"), Files.createFile(work.resolve("probe"))));
            Files.createSymbolicLink(current, work.relativize(oldFiles));
            return true;
        } catch (IOException | UnsupportedOperationException _) {
            return false;
        }
    }

    private void setAside(Path name, boolean linking) throws IOException {
        Path file = placeOf(name);
        Path kept = oldFiles.resolve(name);
        Files.createDirectories(Objects.requireNonNull(kept.getParent()));
        if (!linking) {
            if (Files.exists(file, NOFOLLOW_LINKS)) {
                Files.move(file, kept, ATOMIC_MOVE);
            }
            return;
        }
        if (Files.isSymbolicLink(file)) {
            // A relative link would lead elsewhere from there.
            Files.createSymbolicLink(kept, file.resolveSibling(Files.readSymbolicLink(file)));
        } else if (Files.exists(file)) {
            Files.createLink(kept, file);
        }
        link(file, linkFor(name));
    }

    private Path linkFor(Path name) {
        return folder.resolve(name).resolveSibling("").relativize(current.resolve(name));
    }

    private void link(Path file, Path destination) throws IOException {
        Files.move(Files.createSymbolicLink(work.resolve("next"), destination), file, ATOMIC_MOVE);
    }

    /** Moves the files of the model that counts into place, and then clears all but the lock. */
    private void settle() throws IOException {
        boolean committed = Files.isSymbolicLink(current)
                ? Files.readSymbolicLink(current).equals(work.relativize(newFiles))
                : Files.exists(current);
        Path winner = committed ? newFiles : oldFiles;
        Path loser = committed ? oldFiles : newFiles;
        for (Path name : filesIn(winner).stream().sorted(CONFIG_LAST).toList()) {
            Files.move(winner.resolve(name), placeOf(name), ATOMIC_MOVE);
        }
        if (Files.exists(oldFiles)) {
            removeTraces(filesIn(loser));
        }
        FileDraft.forceFolder(folder);
        // As long as the loser has files, the next save must be able to tell which one it is.
        for (Path part : List.of(loser, winner, current)) {
            deleteTree(part);
        }
        for (String name : List.of("next", "trial", "probe")) {
            Files.deleteIfExists(work.resolve(name));
        }
    }

    /** Deletes the links that lead to nothing any more, and the subfolders that this empties. */
    private void removeTraces(Collection<Path> names) throws IOException {
        for (Path name : names) {
            Path file = folder.resolve(name);
            if (staysInside(folder, name) && Files.isDirectory(file.resolveSibling(""))) {
                if (Files.isSymbolicLink(file) && Files.readSymbolicLink(file).equals(linkFor(name))) {
                    Files.delete(file);
                }
                deleteEmpty(file.resolveSibling(""), folder);
            }
        }
    }

    private Path placeOf(Path name) throws IOException {
        if (!staysInside(folder, name)) {
            throw new FileSystemException(
                    folder.toString(),
                    null,
                    "the path to its %s leads through a link; save in a new folder".formatted(name));
        }
        Path file = folder.resolve(name);
        Files.createDirectories(Objects.requireNonNull(file.getParent()));
        return file;
    }

    /** A subfolder that is a link belongs to someone else. */
    public static boolean staysInside(Path folder, Path name) {
        return Stream.iterate(name.getParent(), Objects::nonNull, Path::getParent)
                .noneMatch(above -> Files.isSymbolicLink(folder.resolve(above)));
    }

    private static List<Path> filesIn(Path root) throws IOException {
        return Files.isDirectory(root, NOFOLLOW_LINKS)
                ? tree(root).stream()
                        .filter(file -> !Files.isDirectory(file, NOFOLLOW_LINKS))
                        .map(root::relativize)
                        .toList()
                : List.of();
    }

    private static void deleteTree(Path root) throws IOException {
        if (Files.exists(root, NOFOLLOW_LINKS)) {
            for (Path file : tree(root).reversed()) {
                Files.delete(file);
            }
        }
    }

    private static List<Path> tree(Path root) throws IOException {
        try (Stream<Path> files = Files.walk(root)) {
            return files.sorted().toList();
        }
    }

    private static void deleteEmpty(Path innermost, Path above) throws IOException {
        try {
            for (Path empty = innermost; !empty.equals(above); empty = Objects.requireNonNull(empty.getParent())) {
                Files.deleteIfExists(empty);
            }
        } catch (DirectoryNotEmptyException _) {
            // It holds a model, or a user's files.
        }
    }

    @Override
    public void close() throws IOException {
        try (lock) {
            settle();
            Files.delete(lock.path());
        }
        deleteEmpty(work, existing);
    }
}
