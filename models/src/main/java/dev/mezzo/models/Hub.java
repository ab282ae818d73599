package dev.mezzo.models;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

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
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Finds models that Hugging Face's tools have downloaded to this machine. It opens no connection. */
public final class Hub {
    private static final Pattern NAME = Pattern.compile("(\\w[\\w.-]{0,95}/)?\\w[\\w.-]{0,95}");
    private static final Pattern VARIABLE = Pattern.compile("\\$(?:(\\w+)|\\{([^}]*)})");

    private Hub() {}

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
        if (!NAME.matcher(name).matches()) {
            throw new NoSuchFileException(name);
        }
        Path cache = cache(environment);
        Optional<Path> snapshot = snapshot(repository(cache, name));
        return snapshot.orElseThrow(() -> new FileSystemException(
                name,
                null,
                "does not exist here or in Hugging Face's cache, %s; check the path, or get the model with 'hf download %s' (pip install huggingface_hub)"
                        .formatted(cache, name)));
    }

    /** Reads the variables that huggingface_hub reads, in its order, and expands ~ and $NAME in them as it does. */
    private static Path cache(Map<String, String> environment) {
        Function<String, Optional<String>> variable =
                key -> Optional.ofNullable(environment.get(key)).filter(value -> !value.isEmpty());
        String home = variable.apply("HOME").orElseGet(() -> System.getProperty("user.home"));
        String cache = variable.apply("HF_HUB_CACHE")
                .or(() -> variable.apply("HUGGINGFACE_HUB_CACHE"))
                .or(() -> variable.apply("HF_HOME").map(root -> root + "/hub"))
                .orElseGet(() -> variable.apply("XDG_CACHE_HOME").orElse("~/.cache") + "/huggingface/hub");
        String expanded = VARIABLE.matcher(cache.replaceFirst("^~(?=/|$)", Matcher.quoteReplacement(home)))
                .replaceAll(match -> Matcher.quoteReplacement(
                        environment.getOrDefault(match.group(match.group(1) != null ? 1 : 2), match.group())));
        return Path.of(expanded);
    }

    private static Path repository(Path cache, String name) throws IOException {
        Path exact = cache.resolve("models--" + name.replace("/", "--"));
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
