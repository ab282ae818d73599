package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.Safetensors;
import dev.mezzo.nn.Adam;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.CustomOptimizer;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.MultiInputLayer;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Schedule;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A run resumes although its program has changed in ways that do not change what it learns. */
@MemoryScoped(mayLeak = true)
class ResumingTest {
    @TempDir
    Path folder;

    private static final class Pair extends MultiInputLayer {
        Pair(String... names) {
            for (String name : names) {
                parameter(name, Tensor.ones(3));
            }
        }
    }

    private static final class Averaged extends CustomOptimizer {
        Averaged(List<Tensor> parameters) {
            super(parameters, 0.125, List.of("total"));
        }

        @Override
        protected void update(Step step) {
            step.weight()
                    .addInPlace(
                            step.state("total").addInPlace(step.gradient()),
                            -step.learningRate() / (double) step.count());
        }
    }

    private record Run(Layer model, Optimizer optimizer) {
        static Run of(String rule, DType dtype, String... names) {
            Layer model = new Pair(names);
            model.to(dtype);
            Optimizer optimizer = switch (rule) {
                case "momentum" -> new Sgd(model.parameters(), 0.01, 0.9);
                case "own" -> new Averaged(model.parameters());
                default -> new AdamW(model.parameters(), 0.01);
            };
            if (rule.equals("stochastic")) {
                optimizer.useStochasticRounding(1);
            }
            return new Run(model, optimizer);
        }

        Map<String, Stateful> parts() {
            return Map.of("model", model, "optimizer", optimizer);
        }

        double[] train() {
            Map<String, Tensor> named = model.namedParameters();
            for (int step = 0; step < 5; step++) {
                named.get("a").pow(2).sum().sub(named.get("b").mul(0.3).sum()).backward();
                optimizer.step();
                optimizer.zeroGrad();
            }
            return Tensor.cat(List.of(named.get("a"), named.get("b")), 0).toDoubleArray();
        }
    }

    private double[] saveMidway(Run run) throws IOException {
        run.train();
        Checkpoint.save(folder.resolve("run"), run.parts(), Map.of());
        return run.train();
    }

    private double[] resume(Run run) throws IOException {
        Checkpoint.load(folder.resolve("run"), run.parts());
        return run.train();
    }

    @ParameterizedTest
    @CsvSource({"momentum, F32", "adamw, F32", "adamw, BF16", "stochastic, BF16", "own, F32", "own, F16"})
    void withItsParametersInAnotherOrder(String rule, DType dtype) throws IOException {
        double[] unbroken = saveMidway(Run.of(rule, dtype, "a", "b"));
        assertThat(resume(Run.of(rule, dtype, "b", "a"))).isEqualTo(unbroken);
        assertThat(Safetensors.load(folder.resolve("run")))
                .containsKeys("optimizer.model.a.step", "optimizer.model.b.step");
    }

    @ParameterizedTest
    @CsvSource({
        "momentum, F32, BF16",
        "momentum, BF16, F32",
        "adamw, F32, F16",
        "adamw, F16, BF16",
        "stochastic, BF16, F32",
        "own, BF16, F64"
    })
    void inAnotherPrecision(String rule, DType first, DType second) throws IOException {
        double[] unbroken = saveMidway(Run.of(rule, first, "a", "b"));
        assertThat(resume(Run.of(rule, second, "a", "b"))).containsExactly(unbroken, within(0x1p-6));
    }

    @Test
    void aFrozenLayerHasNoStateUntilItThaws() throws IOException {
        Layer model = new Linear(1024, 1024, Generator.seeded(1));
        model.requiresGrad(false);
        Optimizer optimizer = new AdamW(model.parameters(), 0.01);
        Map<String, Stateful> parts = Map.of("model", model, "optimizer", optimizer);
        long live = Memory.liveBytes();
        Checkpoint.save(folder.resolve("run"), parts, Map.of());
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
        assertThat(Files.size(folder.resolve("run"))).isLessThan(4 * 1024 * 1025 + 2000);

        model.requiresGrad(true);
        Checkpoint.load(folder.resolve("run"), parts);
        model.forward(Tensor.ones(1024)).sum().backward();
        optimizer.step();
        assertThat(optimizer.state().get("1.exp_avg").mean().item()).isCloseTo(0.1, within(1e-6));
        model.free();
        optimizer.free();
    }

    @Test
    void butNotWithAnotherRule() throws IOException {
        saveMidway(Run.of("momentum", DType.F32, "a", "b"));
        Run other = Run.of("adamw", DType.F32, "a", "b");
        assertThatIllegalArgumentException().isThrownBy(() -> resume(other)).withMessageContaining("SGD there");
        assertThat(other.model.state().get("a").toFloatArray()).containsOnly(1);
    }

    @Test
    void butNotWithAnotherSettingOfItsOptimizer() throws IOException {
        saveMidway(Run.of("stochastic", DType.BF16, "a", "b"));
        Run other = Run.of("adamw", DType.BF16, "a", "b");
        ((Adam) other.optimizer).setBetas(0.8, 0.999);
        other.optimizer.setLearningRate(0.5);
        other.optimizer.setSchedule(Schedule.cosine(5));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> resume(other))
                .withMessageContainingAll(
                        "optimizer.learning rate is 0.01 there and 0.5 here", "betas", "rounding", "schedule");
        assertThat(other.optimizer.steps()).isZero();
    }

    @Test
    void atTheRateThatItsLoopHadReached() throws IOException {
        Run first = Run.of("adamw", DType.F32, "a", "b");
        first.train();
        first.optimizer.setLearningRate(0.002);
        double[] unbroken = saveMidway(first);
        assertThat(resume(Run.of("adamw", DType.F32, "a", "b"))).isEqualTo(unbroken);
    }
}
