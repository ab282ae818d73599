package dev.mezzo.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Models' folders and their indexes. scripts/fixtures/saved_models.py has transformers write the GPT-2. */
class ShardsTest {
    private static final String INDEX = "model.safetensors.index.json";
    private static final Path GPT2 = Samples.python("saved/gpt2");

    @TempDir
    Path root;

    private static Path save(Path file, Map<String, Float> values) throws IOException {
        Map<String, Tensor> tensors = new HashMap<>();
        values.forEach((name, value) -> tensors.put(name, Tensor.scalar(value)));
        Files.createDirectories(file.getParent());
        Safetensors.save(file, tensors, Map.of());
        return file;
    }

    private static Path index(Path folder, String map) throws IOException {
        return Files.writeString(
                Files.createDirectories(folder).resolve(INDEX), ("{'weight_map': {" + map + "}}").replace('\'', '"'));
    }

    private static void link(Path link, Path target) throws IOException {
        Files.createSymbolicLink(link, Files.createDirectories(link.getParent()).relativize(target));
    }

    private static double read(Path path, String name) throws IOException {
        try (TensorFile file = TensorFile.open(path)) {
            return file.read(name).item();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"", INDEX})
    void opensTheShardsAsOneFile(String name) throws IOException {
        try (TensorFile file = TensorFile.open(GPT2.resolve(name));
                Stream<Path> files = Files.list(GPT2)) {
            assertThat(file.names()).hasSize(16);
            assertThat(file.shape("transformer.wte.weight")).isEqualTo(Shape.of(3, 2));
            assertThat(file.metadata()).isEqualTo(Map.of("format", "pt"));
            assertThat(file.paths())
                    .startsWith(GPT2.resolve(INDEX))
                    .containsExactlyInAnyOrderElementsOf(files.toList());
        }
    }

    @Test
    void aNewWholeFileComesBeforeAnOldIndex() throws IOException {
        save(root.resolve("1.safetensors"), Map.of("a", 1f));
        index(root, "'a': '1.safetensors'");
        save(root.resolve("model.safetensors"), Map.of("a", 2f));
        Tensor a = Tensor.scalar(0f);
        Weights.from(root).loadInto(() -> Map.of("a", a.detach()));
        assertThat(a.item()).isEqualTo(2);
        assertThat(read(root.resolve(INDEX), "a")).isEqualTo(1);
    }

    @Test
    void takesWhatAShardHoldsThoughTheIndexOmitsIt() throws IOException {
        save(root.resolve("parts/1.safetensors"), Map.of("a", 1f, "b", 2f));
        assertThat(read(index(root, "'a': 'parts/1.safetensors'"), "b")).isEqualTo(2);
    }

    @Test
    void twoShardsMayHoldATensorOnlyIfTheyAgree() throws IOException {
        save(root.resolve("1"), Map.of("a", 1f));
        save(root.resolve("2"), Map.of("a", 1f, "b", 2f));
        index(root, "'a': '1', 'b': '2'");
        assertThat(read(root, "a")).isEqualTo(1);
        save(root.resolve("2"), Map.of("a", 3f, "b", 2f));
        assertThatIOException()
                .isThrownBy(() -> read(root, "a"))
                .withMessageContaining("tensor 'a': '1' and '2' hold different values");
    }

    @Test
    void anIndexIsNoShard() throws IOException {
        index(root, "'a': '%s'".formatted(INDEX));
        assertThatIOException().isThrownBy(() -> read(root, "a")).withMessageContaining("is JSON, not safetensors");
    }

    @Test
    void aFileOfTensorsMayBeNamedAsJson() throws IOException {
        assertThat(read(save(root.resolve("a.json"), Map.of("a", 1f)), "a")).isEqualTo(1);
    }

    @ParameterizedTest
    @CsvSource({
        "../other/a, beside the index",
        "ABSOLUTE, beside the index",
        "file, outside the model",
        "folder/a, outside the model"
    })
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs symbolic links")
    void anIndexLeadsNowhereOutsideItsFolder(String shard, String message) throws IOException {
        Path other = save(root.resolve("other/a"), Map.of("a", 1f));
        Path model = root.resolve("model");
        link(model.resolve("file"), other);
        link(model.resolve("folder"), other.getParent());
        index(model, "'a': '%s'".formatted(shard.replace("ABSOLUTE", other.toString())));
        assertThatIOException().isThrownBy(() -> read(model, "a")).withMessageContaining(message);
    }

    @ParameterizedTest
    @ValueSource(strings = {"snapshots/abc", "snapshots/abc/text_encoder"})
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs symbolic links")
    void followsTheLinksOfHuggingFacesCache(String snapshot) throws IOException {
        Path repository = root.resolve("models--a--b");
        Path model = repository.resolve(snapshot);
        link(model.resolve("1"), save(repository.resolve("blobs/own"), Map.of("a", 1f)));
        link(repository.resolve("blobs/shared"), save(root.resolve("blobs/12/1234"), Map.of("b", 2f)));
        link(model.resolve("2"), repository.resolve("blobs/shared"));
        Path index = index(model, "'a': '1', 'b': '2'");
        assertThat(read(model, "a")).isEqualTo(1);

        link(index, Files.move(index, repository.resolve("blobs/index")));
        link(root.resolve("latest"), model);
        assertThat(read(root.resolve("latest"), "b")).isEqualTo(2);
    }

    @Test
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "needs symbolic links")
    void followsAFolderOfLinksToAnotherModelsFiles() throws IOException {
        link(root.resolve("view/1"), save(root.resolve("store/1"), Map.of("a", 1f)));
        link(root.resolve("view").resolve(INDEX), index(root.resolve("store"), "'a': '1'"));
        assertThat(read(root.resolve("view"), "a")).isEqualTo(1);
    }
}
