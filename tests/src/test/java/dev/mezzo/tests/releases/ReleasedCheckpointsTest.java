package dev.mezzo.tests.releases;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.amp.Policy;
import dev.mezzo.amp.Rule;
import dev.mezzo.core.DType;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.Safetensors;
import dev.mezzo.io.Weights;
import dev.mezzo.nn.Adam;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.FieldSource;

/** What a release stored opens in every later one. The fixtures were written by that release, and never change. */
class ReleasedCheckpointsTest {
    private static final Path RELEASES = Path.of("src/test/resources/releases");

    static final List<Arguments> RUNS = Stream.of("0.1.0", "0.2.0")
            .flatMap(version -> ReleasedRun.KINDS.stream().map(kind -> Arguments.of(RELEASES.resolve(version), kind)))
            .toList();

    @ParameterizedTest
    @FieldSource("RUNS")
    void resumesToTheWeightsThatTheReleaseReached(Path release, String kind) throws IOException {
        ReleasedRun run = new ReleasedRun(kind, 2);
        assertThat(Checkpoint.load(checkpoint(release, kind), run.parts())).isEqualTo(Map.of("kind", kind));
        assertThat(run.optimizer.steps()).isEqualTo(ReleasedRun.STEPS);
        run.train();

        Map<String, Tensor> continued = Safetensors.load(release.resolve(ReleasedRun.CONTINUED));
        run.scaler
                .state()
                .forEach((name, value) -> assertThat(value.item())
                        .as(name)
                        .isEqualTo(continued.get(kind + "/" + name).item()));
        assertThat(shareAstray(run, release, kind)).isLessThan(0.02);
    }

    /** Shows that the comparison above would notice optimizer state that was lost on the way. */
    @ParameterizedTest
    @FieldSource("RUNS")
    void goesAstrayWithoutTheOptimizersState(Path release, String kind) throws IOException {
        ReleasedRun run = new ReleasedRun(kind, 2);
        Checkpoint.load(checkpoint(release, kind), run.parts());
        run.optimizer.loadState(new ReleasedRun(kind, 2).optimizer.state());
        run.train();
        assertThat(shareAstray(run, release, kind)).isGreaterThan(0.2);
    }

    @ParameterizedTest
    @FieldSource("RUNS")
    void givesItsWeightsAndBuffersWhole(Path release, String kind) throws IOException {
        ReleasedRun run = new ReleasedRun(kind, 2);
        Weights.from(checkpoint(release, kind)).loadInto(run.model);
        Map<String, Tensor> stored = Safetensors.load(checkpoint(release, kind));
        assertThat(run.model.state())
                .hasSize(11)
                .allSatisfy((name, value) -> assertThat(value.toDoubleArray())
                        .isEqualTo(stored.get("model." + name).toDoubleArray()));
    }

    private static Path checkpoint(Path release, String kind) {
        return release.resolve(kind + ".safetensors");
    }

    /** Returns the share of the weights that are further from the release's than f32's rounding explains. */
    private static double shareAstray(ReleasedRun run, Path release, String kind) throws IOException {
        Map<String, Tensor> continued = Safetensors.load(release.resolve(ReleasedRun.CONTINUED));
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
    @FieldSource("RUNS")
    void keepsEveryBitWhenSavedAgainInTodaysFormat(Path release, String kind, @TempDir Path folder) throws IOException {
        ReleasedRun old = new ReleasedRun(kind, 2);
        Checkpoint.load(checkpoint(release, kind), old.parts());
        Checkpoint.save(folder.resolve("again"), old.parts(), Map.of());
        ReleasedRun again = new ReleasedRun(kind, 3);
        Checkpoint.load(folder.resolve("again"), again.parts());
        Map<String, Tensor> stored = Safetensors.load(checkpoint(release, kind));
        List<String> names = List.copyOf(again.model.namedParameters().keySet());
        assertThat(again.optimizer.state()).isNotEmpty().allSatisfy((name, value) -> {
            // Format 1 files a parameter's state under its position, and format 2 under its name.
            String byName = Pattern.compile("^\\d+")
                    .matcher(name)
                    .replaceFirst(at -> "model." + names.get(Integer.parseInt(at.group())));
            assertThat(value.toDoubleArray())
                    .isEqualTo(stored.get("optimizer." + (release.endsWith("0.1.0") ? name : byName))
                            .toDoubleArray());
        });
    }

    @Test
    void averagesInEightBitsKeepEveryBit() throws IOException {
        Path file = RELEASES.resolve("0.2.0/adam-8-bits.safetensors");
        Layer model = new Linear(64, 64, false, Generator.seeded(9));
        Adam optimizer = new AdamW(model.parameters(), 1e-3);
        optimizer.setStateBits(8);
        Checkpoint.load(file, Map.of("model", model, "optimizer", optimizer));
        Map<String, Tensor> stored = Safetensors.load(file);
        assertThat(optimizer.state())
                .hasSize(6)
                .allSatisfy((name, value) -> assertThat(value.toDoubleArray())
                        .isEqualTo(stored.get("optimizer." + name.replaceFirst("^0", "model.weight"))
                                .toDoubleArray()));
    }

    @Test
    void aPolicySaysWhatItSaid() throws IOException {
        assertThat(Policy.parse(Files.readString(RELEASES.resolve("0.2.0/every-line.policy"))))
                .isEqualTo(Policy.tvmRelax()
                        .withPrecision(DType.F16)
                        .with("exp", Rule.FP32)
                        .with(Operation.named("sort"), Rule.ALWAYS)
                        .with(Operation.named("my cube"), Rule.FOLLOW, "a.*.")
                        .exceptLayer("head")
                        .withWeights(ScaledFormat.E4M3.perBlock(128, 128), "a")
                        .withWeights(null, "a.0"));
    }
}
