package dev.mezzo.models.internal.hub;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Collection;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * One model's folder in Hugging Face's cache. A file's bytes are in blobs/HASH, snapshots/COMMIT/NAME links to them, and
 * refs/REVISION holds a commit.
 */
public final class CachedRepository {
    private static final Pattern MODEL = Pattern.compile("(\\w[\\w.-]{0,95}/)?\\w[\\w.-]{0,95}");
    private static final Pattern SAFE = Pattern.compile("\\w[\\w.+=-]{0,200}(/\\w[\\w.+=-]{0,200}){0,8}");

    private final Path folder;
    private final Path locks;

    public CachedRepository(Path cache, String model) {
        String name = "models--" + model.replace("/", "--");
        folder = cache.resolve(name);
        locks = cache.resolve(".locks").resolve(name);
    }

    public static boolean isModelName(String name) {
        return MODEL.matcher(name).matches();
    }

    /** Whether a name stays below the folder that it starts from, on any system, and needs no escapes in an address. */
    static boolean isSafe(String name) {
        return SAFE.matcher(name).matches();
    }

    static boolean isCommit(String revision) {
        return revision.matches("[0-9a-f]{40}");
    }

    public Path folder() {
        return folder;
    }

    Optional<Path> snapshot(String revision) throws IOException {
        Path ref = folder.resolve("refs").resolve(revision);
        String commit = Files.isRegularFile(ref) && Files.size(ref) < 100
                ? Files.readString(ref, StandardCharsets.ISO_8859_1).strip()
                : revision;
        return Optional.of(commit)
                .filter(CachedRepository::isCommit)
                .map(folder.resolve("snapshots")::resolve)
                .filter(Files::isDirectory);
    }

    Path blob(RemoteFile file) throws IOException {
        return Files.createDirectories(folder.resolve("blobs")).resolve(file.hash());
    }

    /** Not the name that huggingface_hub uses, since Java's locks do not exclude Python's. */
    Path part(RemoteFile file) throws IOException {
        return blob(file).resolveSibling(file.hash() + ".mezzo.incomplete");
    }

    /** Waits for any other process that pulls this model. */
    FileChannel lock() throws IOException {
        FileChannel channel = FileChannel.open(
                Files.createDirectories(locks).resolve("mezzo.lock"),
                StandardOpenOption.CREATE,
                StandardOpenOption.WRITE);
        try {
            var _ = channel.lock();
            return channel;
        } catch (IOException | RuntimeException e) {
            channel.close();
            throw e;
        }
    }

    /** Makes a snapshot of blobs that are all there, and only then points the revision at it. */
    Path publish(String revision, String commit, Collection<RemoteFile> files) throws IOException {
        Path snapshot = folder.resolve("snapshots").resolve(commit);
        for (RemoteFile file : files) {
            Path link = snapshot.resolve(file.name());
            Path parent = Files.createDirectories(requireNonNull(link.getParent()));
            Path draft = freshDraft();
            try {
                Files.createSymbolicLink(draft, parent.relativize(blob(file)));
            } catch (FileSystemException | UnsupportedOperationException _) {
                // Windows allows links only in its developer mode.
                Files.copy(blob(file), draft);
            }
            Files.move(draft, link, StandardCopyOption.ATOMIC_MOVE);
        }
        if (!revision.equals(commit)) {
            Path ref = folder.resolve("refs").resolve(revision);
            Files.createDirectories(requireNonNull(ref.getParent()));
            Files.move(Files.writeString(freshDraft(), commit), ref, StandardCopyOption.ATOMIC_MOVE);
        }
        return snapshot;
    }

    private Path freshDraft() throws IOException {
        Path draft = folder.resolve("mezzo.draft");
        Files.deleteIfExists(draft);
        return draft;
    }
}
