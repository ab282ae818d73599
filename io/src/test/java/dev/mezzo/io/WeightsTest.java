package dev.mezzo.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class WeightsTest {
    @TempDir
    Path folder;

    private final Tensor a = Tensor.zeros(DType.BF16, 2);
    private final Tensor b = Tensor.zeros(1);
    private final Stateful model = () -> Map.of("a", a.detach(), "b", b.detach());

    private static Tensor floats(float... values) {
        return Tensor.of(values);
    }

    private Path write(String name, Map<String, Tensor> tensors) throws IOException {
        Safetensors.save(folder.resolve(name), tensors, Map.of("format", "pt"));
        return folder.resolve(name);
    }

    private void assertLoaded() {
        assertThat(a.toFloatArray()).containsExactly(1, 2);
        assertThat(b.toFloatArray()).containsExactly(3);
    }

    @Test
    void castsToEachParametersDtype() throws IOException {
        write(
                "model.safetensors",
                Map.of("a", floats(1.001f, 1.999f), "b", floats(3).to(DType.F16)));
        Weights.from(folder).loadInto(model);
        assertLoaded();
    }

    @Test
    void loadsShardsByTheirIndexOrFolder() throws IOException {
        write("1.safetensors", Map.of("a", floats(1, 2)));
        write("2.safetensors", Map.of("b", floats(3)));
        Path index = Files.writeString(folder.resolve("model.safetensors.index.json"), """
                \uFEFF{"metadata": {"total_size": 12}, "weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}\r
                """);
        Weights.from(index).loadInto(model);
        assertLoaded();
        b.fillInPlace(0);
        Weights.from(folder).loadInto(model);
        assertLoaded();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {"weight_map": {"a": "1.safetensors", "b": "1.safetensors"}}    | lacks it
            {"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}    | 2.safetensors
            {"weight_map": {"a": "1.safetensors", "b": "../2.safetensors"}} | beside the index
            {"weight_map": {"a": 1}}                                        | beside the index
            {"hidden_size": 8}                                              | no weight_map
            {"weight_map": {"a":                                            | not valid JSON
            """)
    void refusesABadIndexBeforeChangingAnything(String json, String message) throws IOException {
        write("1.safetensors", Map.of("a", floats(1, 2)));
        Path index = Files.writeString(folder.resolve("index.json"), json);
        assertThatIOException()
                .isThrownBy(() -> Weights.from(index).loadMatchingInto(model))
                .withMessageContaining(message);
        assertThat(a.toFloatArray()).containsExactly(0, 0);
    }

    @Test
    void namesWhatAFolderShouldHold() {
        assertThatIOException()
                .isThrownBy(() -> Weights.from(folder).loadInto(model))
                .withMessageContaining("neither model.safetensors nor model.safetensors.index.json");
    }

    @Test
    void takesTheModelOfACheckpoint() throws IOException {
        Path file = folder.resolve("run.safetensors");
        Stateful saved = () -> Map.of("a", floats(1, 2), "b", floats(3));
        Checkpoint.save(file, Map.of("model", saved, "random", Generator.seeded(1)), Map.of());
        Weights.from(file).loadInto(model);
        assertLoaded();

        Checkpoint.save(file, Map.of("net", saved), Map.of());
        assertThatIOException()
                .isThrownBy(() -> Weights.from(file).loadInto(model))
                .withMessageContaining("no part named 'model'");
    }

    @Test
    void renamesInOrderAndRefusesACollision() throws IOException {
        Weights weights = Weights.from(write("w.safetensors", Map.of("model.a", floats(1, 2), "model.c", floats(3))));
        weights.renamed(name -> name.substring(6))
                .renamed(name -> name.equals("c") ? "b" : name)
                .loadInto(model);
        assertLoaded();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> weights.renamed(_ -> "a").loadMatchingInto(model))
                .withMessageContainingAll("model.a", "model.c", "both become a");
    }

    @Test
    void strictLoadingChangesNothingAndLenientLoadingTakesWhatFits() throws IOException {
        Weights weights = Weights.from(write(
                "w.safetensors",
                Map.of("a", floats(1, 2), "b", floats(3, 4), "d", floats(5), "q", Tensor.ones(DType.I8, 1))));
        Stateful wider = () -> Map.of("a", a.detach(), "b", b.detach(), "c", floats(0), "q", floats(0));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> weights.loadInto(wider))
                .withMessageContainingAll("missing c", "extra d", "b has shape [2], not [1]", "q is " + DType.I8);
        assertThat(a.toFloatArray()).containsExactly(0, 0);

        Weights.Mismatch mismatch = weights.loadMatchingInto(wider);
        assertThat(mismatch.missing()).containsExactly("c");
        assertThat(mismatch.extra()).containsExactly("d");
        assertThat(mismatch.misshapen()).extracting(Weights.Misshapen::name).containsExactlyInAnyOrder("b", "q");
        assertThat(a.toFloatArray()).containsExactly(1, 2);
        assertThat(b.item()).isZero();
    }

    @Test
    void loadsIntoAStateThatIsACopy() throws IOException {
        Generator random = Generator.seeded(0);
        Weights.from(write("w.safetensors", Map.of("position", Tensor.of(new long[] {7, 0}))))
                .loadInto(random);
        assertThat(random.nextLong()).isEqualTo(Generator.seeded(7).nextLong());
    }

    @Test
    void holdsOneTensorAtATime() throws IOException {
        int count = 4096;
        Map<String, Tensor> tensors = new HashMap<>();
        for (int i = 0; i < 8; i++) {
            tensors.put("w" + i, Tensor.zeros(count));
        }
        Path file = write("w.safetensors", tensors);
        Memory.trim();
        Memory.resetPeak();
        long before = Memory.peakBytes();
        Weights.from(file).loadInto(() -> tensors);
        // One tensor, and the piece of the file that fills it, which is here the whole of it.
        assertThat(Memory.peakBytes() - before).isLessThanOrEqualTo(2L * count * Float.BYTES);
    }
}
