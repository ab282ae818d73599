package dev.mezzo.models.internal.hub;

import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;

/** Brings one commit of a model into the cache. */
public final class Download {
    private static final int MAX_JSON_MEBIBYTES = 16;

    /** A lock on a file excludes other processes, but not this one's threads. */
    private static final ReentrantLock ONE_AT_A_TIME = new ReentrantLock();

    private final HubClient client;
    private final String model;
    private final HubClient.Commit commit;
    private final CachedRepository repository;
    private final Observer observer;
    private final Map<String, RemoteFile> stored = new LinkedHashMap<>();

    /** Hears how many of a file's bytes are there. */
    public interface Observer {
        void update(String file, long bytes, long size);
    }

    private Download(
            HubClient client, String model, HubClient.Commit commit, CachedRepository repository, Observer observer) {
        this.client = client;
        this.model = model;
        this.commit = commit;
        this.repository = repository;
        this.observer = observer;
    }

    /** Returns the snapshot's folder. */
    public static Path pull(String model, String revision, HubEnvironment environment, Observer observer)
            throws IOException {
        if (!CachedRepository.isModelName(model)) {
            throw new IllegalArgumentException(
                    "pull: %s is not a model's name; pass one such as Qwen/Qwen3-0.6B".formatted(Field.quote(model)));
        } else if (!CachedRepository.isSafe(revision)) {
            throw new IllegalArgumentException(
                    "pull: %s is not a revision; pass a branch, a tag or a commit".formatted(Field.quote(revision)));
        }
        if (environment.isOffline()) {
            return new CachedRepository(environment.cache(), model)
                    .snapshot(revision)
                    .orElseThrow(() -> new IOException(
                            "%s: it is not in %s, and HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE forbids downloads; unset the variable"
                                    .formatted(model, environment.cache())));
        }
        try {
            ONE_AT_A_TIME.lockInterruptibly();
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException(model + ": the thread was interrupted");
        }
        try {
            return pull(model, revision, environment, observer, true);
        } finally {
            ONE_AT_A_TIME.unlock();
        }
    }

    private static Path pull(
            String model, String revision, HubEnvironment environment, Observer observer, boolean withBase)
            throws IOException {
        try {
            HubClient client = new HubClient(environment);
            CachedRepository repository = new CachedRepository(environment.cache(), model);
            Download download = new Download(client, model, client.commit(model, revision), repository, observer);
            Path snapshot;
            String base;
            try (var _ = repository.lock()) {
                base = download.storeNeeded();
                snapshot = repository.publish(revision, download.commit.hash(), download.stored.values());
            }
            // It may also be a path on its author's machine.
            if (withBase && CachedRepository.isModelName(base)) {
                pullBase(base, environment, observer);
            }
            return snapshot;
        } catch (AccessDeniedException e) {
            throw new IOException(
                    "%s: no permission to write %s; set HF_HOME to a folder of your own".formatted(model, e.getFile()),
                    e);
        } catch (IOException e) {
            throw new IOException(model + ": " + Objects.requireNonNullElse(e.getMessage(), e.toString()), e);
        }
    }

    private static void pullBase(String base, HubEnvironment environment, Observer observer) throws IOException {
        try {
            pull(
                    base,
                    "main",
                    environment,
                    (file, bytes, size) -> observer.update(base + "/" + file, bytes, size),
                    false);
        } catch (IOException e) {
            throw new IOException("the adapter is in the cache, but not its base model, " + e.getMessage(), e);
        }
    }

    /** Returns what an adapter names as its base model, or else "". */
    private String storeNeeded() throws IOException {
        NeededFiles needed;
        String base;
        try {
            needed = new NeededFiles(commit.files(), this::json);
            base = needed.needsBase()
                    ? json(NeededFiles.ADAPTER_CONFIG)
                            .get("base_model_name_or_path")
                            .textOr("")
                    : "";
        } catch (IOException e) {
            // A refusal names the blob that was read, which tells nobody which file it is.
            String message = String.valueOf(e.getMessage());
            for (RemoteFile file : stored.values()) {
                message = message.replace(repository.blob(file).toString(), file.name());
            }
            throw message.equals(String.valueOf(e.getMessage())) ? e : new IOException(message, e);
        }
        storeAll(needed.names());
        return base;
    }

    private Field json(String name) throws IOException {
        RemoteFile file = client.describe(model, commit.hash(), name);
        if (file.size() > MAX_JSON_MEBIBYTES << 20) {
            throw new IOException("%s has %d bytes, and the limit is %d MiB; tell the model's owner"
                    .formatted(name, file.size(), MAX_JSON_MEBIBYTES));
        }
        store(file);
        return JsonFile.read(repository.blob(file), MAX_JSON_MEBIBYTES);
    }

    private void storeAll(Set<String> names) throws IOException {
        List<RemoteFile> files = new ArrayList<>();
        double missing = 0;
        for (String name : names) {
            if (!stored.containsKey(name)) {
                RemoteFile file = client.describe(model, commit.hash(), name);
                files.add(file);
                missing += (double)
                        Math.max(0, file.size() - sizeOf(repository.blob(file)) - sizeOf(repository.part(file)));
            }
        }
        // Some network file systems report no space at all.
        long room = repository.folder().toFile().getUsableSpace();
        if (room > 0 && missing > (double) room) {
            throw new IOException(
                    "it needs %d MiB more, and %s has room for %d; free some, or set HF_HOME to another disk"
                            .formatted((long) missing >> 20, repository.folder(), room >> 20));
        }
        for (RemoteFile file : files) {
            store(file);
        }
    }

    private static long sizeOf(Path file) throws IOException {
        return Files.exists(file) ? Files.size(file) : 0;
    }

    private void store(RemoteFile file) throws IOException {
        Path blob = repository.blob(file);
        if (!file.isIn(blob)) {
            Path part = repository.part(file);
            // What an earlier run left may be damaged, so a resumed file gets a second try.
            boolean resumed = sizeOf(part) > 0;
            if (!fetch(file, part) && !(resumed && fetch(file, part))) {
                throw new IOException(
                        "%s does not have the hash that the server gave, so it was discarded; pull again, and check any proxy"
                                .formatted(file.name()));
            }
            Files.move(part, blob, StandardCopyOption.ATOMIC_MOVE);
        }
        stored.put(file.name(), file);
    }

    /** Completes a part, for as long as each connection adds to it. Deletes it and returns false if its hash is wrong. */
    private boolean fetch(RemoteFile file, Path part) throws IOException {
        Files.write(part, new byte[0], StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        for (long had = Files.size(part); had < file.size(); had = Files.size(part)) {
            observer.update(file.name(), had, file.size());
            try {
                client.append(file, part, bytes -> observer.update(file.name(), bytes, file.size()));
            } catch (IOException e) {
                if (Files.size(part) <= had || Thread.currentThread().isInterrupted()) {
                    throw new IOException(
                            "%s stopped at %d of %d bytes, and another pull resumes there: %s"
                                    .formatted(file.name(), Files.size(part), file.size(), e.getMessage()),
                            e);
                }
            }
        }
        if (!file.isIn(part)) {
            Files.delete(part);
            return false;
        }
        return true;
    }
}
