package dev.mezzo.models;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.mezzo.models.internal.hub.CachedRepository;
import dev.mezzo.models.internal.hub.Download;
import dev.mezzo.models.internal.hub.HubEnvironment;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Finds models in Hugging Face's cache on this machine, and downloads them into it. Only {@code pull} opens a connection. */
public final class Hub {
    private Hub() {}

    /** Hears of a download as it goes on, on the thread that pulls. To end the download, throw. */
    @FunctionalInterface
    public interface Listener {
        /** Tells how many of a file's bytes are there. The files come one after another, and those that the cache has do not come. */
        void update(String file, long bytes, long size);
    }

    /** Pulls the branch "main", and shows no progress. */
    public static Path pull(String name) throws IOException {
        return pull(name, "main", (_, _, _) -> {});
    }

    /**
     * Downloads what Mezzo needs of a model, such as "Qwen/Qwen3-0.6B", into Hugging Face's cache, and returns its folder there. An
     * adapter comes with its base model. It resumes a download that was cut short, and checks every file against its hash.
     *
     * <p>The server is {@code HF_ENDPOINT}, or else huggingface.co, and no other gets {@code HF_TOKEN}. If {@code HF_HUB_OFFLINE} is
     * 1, it only looks in the cache.
     *
     * @param revision a branch, a tag or a commit
     * @throws IOException naming the model and the cause; the cache then still gives whichever revision it gave before
     */
    public static Path pull(String name, String revision, Listener listener) throws IOException {
        return pull(name, revision, listener, System.getenv());
    }

    static Path pull(String name, String revision, Listener listener, Map<String, String> environment)
            throws IOException {
        return Download.pull(name, revision, new HubEnvironment(environment), listener::update);
    }

    /**
     * Returns a path that exists as it is. Otherwise returns the folder of the model of that name, such as "Qwen/Qwen3-0.6B", in Hugging
     * Face's cache. The owner may be left out where only one has such a model.
     *
     * @throws FileSystemException saying how to download the model, if it is not there
     */
    public static Path find(String folderOrName) throws IOException {
        return find(folderOrName, System.getenv());
    }

    static Path find(String name, Map<String, String> environment) throws IOException {
        if (!name.isEmpty() && Files.exists(Path.of(name))) {
            return Path.of(name);
        }
        if (!CachedRepository.isModelName(name)) {
            throw new NoSuchFileException(name);
        }
        Path cache = new HubEnvironment(environment).cache();
        Optional<Path> snapshot = snapshot(repository(cache, name));
        return snapshot.orElseThrow(() -> new FileSystemException(
                name,
                null,
                "does not exist here or in Hugging Face's cache, %s; check the path, or get the model with 'mezzo pull %s' or Hub.pull"
                        .formatted(cache, name)));
    }

    private static Path repository(Path cache, String name) throws IOException {
        Path exact = new CachedRepository(cache, name).folder();
        List<Path> owned = name.contains("/") || Files.exists(exact) ? List.of() : list(cache, "models--*--" + name);
        return owned.size() == 1 ? owned.getFirst() : exact;
    }

    /** A model that was downloaded at a fixed revision has no "main". */
    private static Optional<Path> snapshot(Path repository) throws IOException {
        Path main = repository.resolve("refs/main");
        List<Path> snapshots = list(repository.resolve("snapshots"), "*");
        if (Files.isRegularFile(main) && Files.size(main) < 100) {
            String commit = Files.readString(main, ISO_8859_1).strip();
            return snapshots.stream()
                    .filter(snapshot -> String.valueOf(snapshot.getFileName()).equals(commit))
                    .findFirst();
        }
        if (snapshots.size() > 1) {
            throw new FileSystemException(
                    repository.toString(),
                    null,
                    "has %d revisions, and none is 'main'; pass one of the folders under snapshots"
                            .formatted(snapshots.size()));
        }
        return snapshots.stream().findFirst();
    }

    private static List<Path> list(Path folder, String glob) throws IOException {
        List<Path> found = new ArrayList<>();
        if (Files.isDirectory(folder)) {
            try (DirectoryStream<Path> entries = Files.newDirectoryStream(folder, glob)) {
                entries.forEach(found::add);
            }
        }
        found.removeIf(entry -> !Files.isDirectory(entry));
        return found;
    }
}
