package dev.mezzo.tests.releases;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.Safetensors;
import dev.mezzo.io.Weights;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** What a release stored opens in every later one. The fixtures were written by that release, and never change. */
class ReleasedCheckpointsTest {
    private static final Path FIXTURES = Path.of("src/test/resources/releases/0.1.0");

    static final List<String> KINDS = ReleasedRun.KINDS;

    @ParameterizedTest
    @FieldSource("KINDS")
    void resumesToTheWeightsThatTheReleaseReached(String kind) throws IOException {
        ReleasedRun run = new ReleasedRun(kind, 2);
        assertThat(Checkpoint.load(checkpoint(kind), run.parts())).isEqualTo(Map.of("kind", kind));
        assertThat(run.optimizer.steps()).isEqualTo(ReleasedRun.STEPS);
        run.train();

        Map<String, Tensor> continued = Safetensors.load(FIXTURES.resolve(ReleasedRun.CONTINUED));
        run.scaler
                .state()
                .forEach((name, value) -> assertThat(value.item())
                        .as(name)
                        .isEqualTo(continued.get(kind + "/" + name).item()));
        assertThat(shareAstray(run, kind)).isLessThan(0.02);
    }

    /** Shows that the comparison above would notice optimizer state that was lost on the way. */
    @ParameterizedTest
    @FieldSource("KINDS")
    void goesAstrayWithoutTheOptimizersState(String kind) throws IOException {
        ReleasedRun run = new ReleasedRun(kind, 2);
        Checkpoint.load(checkpoint(kind), run.parts());
        run.optimizer.loadState(new ReleasedRun(kind, 2).optimizer.state());
        run.train();
        assertThat(shareAstray(run, kind)).isGreaterThan(0.2);
    }

    @ParameterizedTest
    @FieldSource("KINDS")
    void givesItsWeightsAndBuffersWhole(String kind) throws IOException {
        ReleasedRun run = new ReleasedRun(kind, 2);
        Weights.from(checkpoint(kind)).loadInto(run.model);
        Map<String, Tensor> stored = Safetensors.load(checkpoint(kind));
        assertThat(run.model.state())
                .hasSize(11)
                .allSatisfy((name, value) -> assertThat(value.toDoubleArray())
                        .isEqualTo(stored.get("model." + name).toDoubleArray()));
    }

    private static Path checkpoint(String kind) {
        return FIXTURES.resolve(kind + ".safetensors");
    }

    /** Returns the share of the weights that are further from the release's than f32's rounding explains. */
    private static double shareAstray(ReleasedRun run, String kind) throws IOException {
        Map<String, Tensor> continued = Safetensors.load(FIXTURES.resolve(ReleasedRun.CONTINUED));
        double astray = 0;
        double all = 0;
        for (var parameter : run.model.namedParameters().entrySet()) {
            Tensor expected = continued.get(kind + "/" + parameter.getKey());
            astray += parameter.getValue().sub(expected).abs().gt(1e-6).sum().item();
            all += (double) expected.numel();
        }
        return astray / all;
    }

    @ParameterizedTest
    @FieldSource("KINDS")
    void keepsEveryBitWhenSavedAgainInTodaysFormat(String kind, @TempDir Path folder) throws IOException {
        ReleasedRun old = new ReleasedRun(kind, 2);
        Checkpoint.load(checkpoint(kind), old.parts());
        Checkpoint.save(folder.resolve("again"), old.parts(), Map.of());
        ReleasedRun again = new ReleasedRun(kind, 3);
        Checkpoint.load(folder.resolve("again"), again.parts());
        Map<String, Tensor> stored = Safetensors.load(checkpoint(kind));
        assertThat(again.optimizer.state())
                .isNotEmpty()
                .allSatisfy((name, value) -> assertThat(value.toDoubleArray())
                        .isEqualTo(stored.get("optimizer." + name).toDoubleArray()));
    }
}
