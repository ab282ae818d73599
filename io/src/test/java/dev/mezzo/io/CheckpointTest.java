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
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CheckpointTest {
    private Path file;

    @BeforeEach
    void nameFile(@TempDir Path folder) {
        file = folder.resolve("run.safetensors");
    }

    private static Stateful part(String name, Tensor tensor) {
        return () -> Map.of(name, tensor.detach());
    }

    private static Tensor floats(float... values) {
        return Tensor.of(values);
    }

    @Test
    void restoresEveryPartAndTheMetadata() throws IOException {
        Generator random = Generator.seeded(5);
        random.nextLong();
        Map<String, String> metadata = Map.of("note", "a \"b\"\n\0😀");
        Checkpoint.save(file, Map.of("model", part("a.b", floats(1, 2)), "random", random), metadata);

        Tensor weight = Tensor.zeros(DType.BF16, 2);
        Generator restored = Generator.seeded(0);
        long live = Memory.liveBytes();
        assertThat(Checkpoint.load(file, Map.of("model", part("a.b", weight), "random", restored)))
                .isEqualTo(metadata);
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
        assertThat(Checkpoint.metadata(file)).isEqualTo(metadata);
        assertThat(weight.toFloatArray()).containsExactly(1, 2);
        assertThat(restored.nextLong()).isEqualTo(random.nextLong());
    }

    /** The fixture was written by Python's safetensors, from the description in docs/checkpoints.md. */
    @Test
    void readsFormatOne() throws IOException, URISyntaxException {
        Path fixture =
                Path.of(getClass().getResource("checkpoint-1.safetensors").toURI());
        Tensor weight = Tensor.zeros(2, 3);
        Generator random = Generator.seeded(0);
        assertThat(Checkpoint.load(fixture, Map.of("model", part("weight", weight), "random", random)))
                .isEqualTo(Map.of("epoch", "3"));
        assertThat(weight.toFloatArray()).containsExactly(0, 1, 2, 3, 4, 6);
        Generator expected = Generator.seeded(7);
        expected.rand(3);
        assertThat(random.nextLong()).isEqualTo(expected.nextLong());
    }

    @Test
    void listsEveryMismatchAndChangesNothing() throws IOException {
        Checkpoint.save(
                file,
                Map.of("a", part("x", floats(1)), "b", part("x", floats(2, 3)), "c", part("old", floats(4))),
                Map.of());
        Tensor fitting = floats(9);
        Map<String, Stateful> parts = Map.of(
                "a",
                part("x", fitting),
                "b",
                part("x", floats(9)),
                "c",
                part("new", floats(9)),
                "d",
                part("x", floats(9)));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Checkpoint.load(file, parts))
                .withMessageContainingAll("missing c.new", "missing d.x", "extra c.old", "b.x has shape [2], not [1]");
        assertThat(fitting.item()).isEqualTo(9);
    }

    @Test
    void undoesTheOtherPartsWhenOneRefusesItsValues() throws IOException {
        Checkpoint.save(
                file,
                Map.of("a", part("x", floats(1)), "b", part("x", floats(1, 2)), "c", part("x", floats(1, 2, 3))),
                Map.of());
        Stateful fussy = new Stateful() {
            @Override
            public Map<String, Tensor> state() {
                return Map.of("x", Tensor.zeros(2));
            }

            @Override
            public void loadState(Map<String, Tensor> state) {
                throw new IllegalArgumentException("out of range");
            }
        };
        Tensor small = floats(9);
        Tensor large = floats(9, 9, 9);
        assertThatIllegalArgumentException()
                .isThrownBy(
                        () -> Checkpoint.load(file, Map.of("a", part("x", small), "b", fussy, "c", part("x", large))))
                .withMessage("out of range");
        assertThat(small.toFloatArray()).containsExactly(9);
        assertThat(large.toFloatArray()).containsExactly(9, 9, 9);
    }

    @Test
    void refusesANewerFormatAndPlainTensors() throws IOException {
        Stateful model = part("x", floats(9));
        Safetensors.save(file, Map.of("model.x", floats(1)), Map.of("mezzo.checkpoint", "3"));
        assertThatIOException()
                .isThrownBy(() -> Checkpoint.load(file, Map.of("model", model)))
                .withMessageContainingAll("format 3", "newer Mezzo");
        assertThatIOException()
                .isThrownBy(() -> Weights.from(file).loadInto(model))
                .withMessageContaining("format 3");

        Safetensors.save(file, Map.of("model.x", floats(1)), Map.of());
        assertThatIOException()
                .isThrownBy(() -> Checkpoint.metadata(file))
                .withMessageContaining("no Mezzo checkpoint");
    }

    @Test
    void refusesNamesThatTheFormatNeeds() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Checkpoint.save(file, Map.of("a.b", Generator.seeded(0)), Map.of()))
                .withMessageContaining("'a.b'");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Checkpoint.save(file, Map.of(), Map.of("mezzo.checkpoint", "7")))
                .withMessageContaining("reserved");
        assertThat(file).doesNotExist();
    }

    @ParameterizedTest
    @CsvSource({"70000, F16, overflows", "1e-9, F16, would become zero", "0.5, I32, lacks"})
    void refusesACastThatDoesMoreThanRoundAndChangesNothing(float value, DType dtype, String loss) throws IOException {
        Checkpoint.save(file, Map.of("a", part("x", floats(1)), "b", part("x", floats(value))), Map.of());
        Tensor fitting = floats(9);
        Tensor narrow = floats(9).to(dtype);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Checkpoint.load(file, Map.of("a", part("x", fitting), "b", part("x", narrow))))
                .withMessageContainingAll("b.x", loss);
        assertThat(List.of(fitting.item(), narrow.item())).containsOnly(9.0);
    }
}
