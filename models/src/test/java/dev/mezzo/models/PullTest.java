package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.models.internal.hub.HubServer;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every pull here names the test's own server on loopback, and reads nothing of the real environment. */
@DisabledOnOs(OS.WINDOWS)
class PullTest {
    private static final String NAME = "someone/tiny";
    private static final String WEIGHTS = "model.safetensors";

    @TempDir
    Path home;

    private final Map<String, String> environment = new HashMap<>();
    private HubServer server;
    private Map<String, byte[]> files;

    @BeforeEach
    void serve() throws IOException {
        server = new HubServer();
        files = server.add(NAME, Fixtures.folder("llama"));
        files.keySet().retainAll(List.of(WEIGHTS, "config.json"));
        environment.putAll(
                Map.of("HF_ENDPOINT", server.endpoint() + "/", "HF_HOME", home.toString(), "HF_TOKEN", "made-up\n"));
    }

    @AfterEach
    void stop() {
        server.close();
    }

    private Path pull() throws IOException {
        return pull(NAME, "main", (_, _, _) -> {});
    }

    private Path pull(String name, String revision, Hub.Listener listener) throws IOException {
        return Hub.pull(name, revision, listener, environment);
    }

    private void offer(String name, String content) {
        files.put(name, content.replace('\'', '"').getBytes(StandardCharsets.UTF_8));
    }

    private static List<String> namesIn(Path folder) throws IOException {
        try (Stream<Path> all = Files.walk(folder)) {
            return all.filter(Files::isRegularFile)
                    .map(file -> folder.relativize(file).toString())
                    .toList();
        }
    }

    private List<String> rangesOfWeights() {
        return server.requests.stream()
                .filter(HubServer.Request::toStorage)
                .map(HubServer.Request::range)
                .toList();
    }

    @Test
    void aModelArrivesInTheCachesLayoutWithoutItsOtherFormats() throws IOException {
        files = server.add(NAME, Fixtures.folder("sentences"));
        List<String> needed = List.copyOf(files.keySet());
        Stream.of(
                        "pytorch_model.bin",
                        "onnx/model.onnx",
                        "onnx/config.json",
                        "2_Dense/pytorch_model.bin",
                        "modeling.py",
                        "../config.json")
                .forEach(name -> offer(name, "unwanted"));
        Map<String, Long> progress = new HashMap<>();

        Path folder = pull(NAME, "main", (file, bytes, size) -> progress.put(file, size - bytes));

        Path repository = home.resolve("hub/models--someone--tiny");
        assertThat(folder)
                .isEqualTo(repository.resolve("snapshots/" + server.commit))
                .isEqualTo(Hub.find(NAME, environment));
        assertThat(repository.resolve("refs/main")).hasBinaryContent(server.commit.getBytes(StandardCharsets.UTF_8));
        assertThat(namesIn(folder)).containsExactlyInAnyOrderElementsOf(needed);
        assertThat(Files.readSymbolicLink(folder.resolve(WEIGHTS)))
                .hasToString("../../blobs/" + HubServer.hash("SHA-256", "", files.get(WEIGHTS)));
        assertThat(progress).containsEntry(WEIGHTS, 0L).containsEntry("config.json", 0L);
        assertThat(Embedder.load(folder).embed("a tensor"))
                .isEqualTo(Embedder.load(Fixtures.folder("sentences")).embed("a tensor"));
    }

    @Test
    void onlyTheEndpointGetsTheToken() throws IOException {
        pull();
        assertThat(server.requests)
                .anyMatch(HubServer.Request::toStorage)
                .allSatisfy(request ->
                        assertThat(request.authorization()).isEqualTo(request.toStorage() ? null : "Bearer made-up"));
        environment.put("HF_TOKEN", "made\nup");
        assertThatIOException()
                .isThrownBy(this::pull)
                .withMessageContaining("HF_TOKEN has")
                .withMessageNotContaining("made");
    }

    @Test
    void shardsAreThoseThatTheIndexNames() throws IOException {
        files.remove(WEIGHTS);
        offer("pytorch_model.bin.index.json", "{'weight_map': {'a': 'one.bin', 'b': 'two.bin', 'c': 'one.bin'}}");
        Stream.of("one.bin", "two.bin", "training_args.bin").forEach(name -> offer(name, name));
        assertThat(namesIn(pull()))
                .containsExactlyInAnyOrder("config.json", "pytorch_model.bin.index.json", "one.bin", "two.bin");
    }

    @Test
    void anAdapterBringsItsBaseModel() throws IOException {
        files = new HashMap<>();
        server.models.put("someone/adapter", files);
        offer("adapter_config.json", "{'base_model_name_or_path': 'someone/tiny'}");
        offer("adapter_model.safetensors", "low rank");
        offer("adapter_model.bin", "the same");
        assertThat(namesIn(pull("someone/adapter", "main", (_, _, _) -> {})))
                .containsExactlyInAnyOrder("adapter_config.json", "adapter_model.safetensors");
        assertThat(Hub.find(NAME, environment).resolve(WEIGHTS)).exists();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aDownloadThatWasCutShortResumes(boolean honoursRanges) throws IOException {
        AtomicInteger connections = new AtomicInteger();
        server.sentWeights = rest -> Arrays.copyOf(rest, connections.incrementAndGet() <= 2 ? 1000 : 0);
        assertThatIOException().isThrownBy(this::pull).withMessageContaining("model.safetensors stopped at 2000 of");
        assertThatIOException()
                .isThrownBy(() -> Hub.find(NAME, environment))
                .withMessageContaining("mezzo pull " + NAME);

        server.sentWeights = UnaryOperator.identity();
        server.honoursRanges = honoursRanges;
        assertThat(pull().resolve(WEIGHTS)).hasBinaryContent(files.get(WEIGHTS));
        assertThat(rangesOfWeights()).containsExactly(null, "bytes=1000-", "bytes=2000-", "bytes=2000-");
    }

    @Test
    void aDamagedPartOrBlobIsFetchedAgainAndASoundOneIsNot() throws IOException {
        Path blobs = Files.createDirectories(home.resolve("hub/models--someone--tiny/blobs"));
        Files.writeString(
                blobs.resolve(HubServer.hash("SHA-256", "", files.get(WEIGHTS)) + ".mezzo.incomplete"), "wrong");
        Path weights = pull().resolve(WEIGHTS);
        pull();
        assertThat(rangesOfWeights()).containsExactly("bytes=5-", null);
        Files.write(weights, new byte[files.get(WEIGHTS).length]);
        assertThat(pull().resolve(WEIGHTS)).hasBinaryContent(files.get(WEIGHTS));
    }

    @Test
    void anUpdateWithTheWrongHashLeavesTheOldRevision() throws IOException {
        Path old = pull();
        server.commit = "d".repeat(40);
        offer(WEIGHTS, "newer weights");
        server.sentWeights = rest -> new byte[rest.length];
        assertThatIOException()
                .isThrownBy(this::pull)
                .withMessageContaining("model.safetensors does not have the hash");
        assertThat(Hub.find(NAME, environment)).isEqualTo(old);
        assertThat(namesIn(old.resolve("../../blobs").normalize())).hasSize(2);

        server.sentWeights = UnaryOperator.identity();
        assertThat(pull()).isNotEqualTo(old).isEqualTo(Hub.find(NAME, environment));
    }

    @ParameterizedTest
    @CsvSource({
        "commit, hash of a commit",
        "hash, the hash and the size",
        "shard, index.json: weight_map.a",
        "module, modules.json: [0].path"
    })
    void noNameFromTheServerLeadsOutOfTheCache(String where, String message) throws IOException {
        String outside = "../../../escaped";
        switch (where) {
            case "commit" -> server.commit = outside;
            case "hash" -> server.statedHash = _ -> outside;
            case "module" -> offer("modules.json", "[{'path': '" + outside + "'}]");
            default -> {
                files.put(outside, files.remove(WEIGHTS));
                offer(WEIGHTS + ".index.json", "{'weight_map': {'a': '" + outside + "'}}");
            }
        }
        assertThatIOException()
                .isThrownBy(this::pull)
                .withMessageStartingWith(NAME)
                .withMessageContaining(message);
        assertThat(namesIn(home)).noneMatch(name -> name.contains("escaped") || name.contains("snapshots"));
    }

    @Test
    void offlineItOnlyLooksInTheCache() throws IOException {
        Path folder = pull(NAME, "refs/pr/1", (_, _, _) -> {});
        server.requests.clear();
        environment.put("HF_HUB_OFFLINE", "true");
        assertThat(pull(NAME, "refs/pr/1", (_, _, _) -> {})).isEqualTo(folder);
        assertThat(pull(NAME, server.commit, (_, _, _) -> {})).isEqualTo(folder);
        assertThatIOException().isThrownBy(this::pull).withMessageContaining("HF_HUB_OFFLINE");
        assertThat(server.requests).isEmpty();
    }

    @Test
    void aRefusalSaysWhatToDo() {
        assertThatIOException()
                .isThrownBy(() -> pull("someone/else", "main", (_, _, _) -> {}))
                .withMessageContaining("check the model's name");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> pull("../tiny", "main", (_, _, _) -> {}))
                .withMessageContaining("not a model's name");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> pull(NAME, "../main", (_, _, _) -> {}))
                .withMessageContaining("not a revision");
        server.gated = true;
        assertThatIOException().isThrownBy(this::pull).withMessageContaining("accept its terms");
        files.put("tiny.gguf", files.remove(WEIGHTS));
        assertThatIOException().isThrownBy(this::pull).withMessageContaining("GGUF");
        environment.put("HF_ENDPOINT", home.toUri().toString());
        assertThatIOException().isThrownBy(this::pull).withMessageContaining("HF_ENDPOINT is not the address");
    }
}
