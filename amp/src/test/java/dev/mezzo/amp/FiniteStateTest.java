package dev.mezzo.amp;

import static dev.mezzo.amp.Rows.parameter;
import static dev.mezzo.amp.Rows.row;
import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.amp.Cases.Case;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.Adam;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.BatchNorm;
import dev.mezzo.nn.CustomOptimizer;
import dev.mezzo.nn.Gradients;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BiFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.Tag;
import net.jqwik.api.lifecycle.AfterProperty;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** No step, taken or skipped, leaves a parameter, buffer or optimizer state that is not finite. */
@MemoryScoped(mayLeak = true)
class FiniteStateTest {
    private static final double[] POISONS = {
        Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 3e38, -1e30, 1e20, 6e4, 300, 1e-30, 0
    };
    private static final List<BiFunction<List<Tensor>, Double, Optimizer>> OPTIMIZERS = List.of(
            Sgd::new, (parameters, rate) -> new Sgd(parameters, rate, 0.9), Adam::new, AdamW::new, SquaredSteps::new);

    private long taken;
    private long skipped;

    /** A user's rule that overflows easily. */
    private static final class SquaredSteps extends CustomOptimizer {
        SquaredSteps(List<Tensor> parameters, double learningRate) {
            super(parameters, learningRate, List.of("total"));
        }

        @Override
        protected void update(Step step) {
            step.weight()
                    .addInPlace(step.state("total").addInPlace(step.gradient().pow(2)), -step.learningRate());
        }
    }

    @Property(seed = "1", tries = 8, shrinking = ShrinkingMode.OFF)
    @Tag("heavy")
    void withAnyOperationOptimizerPrecisionAndBatch(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        for (Case operation : Cases.all()) {
            if (!operation.takesBounds() && !operation.isInPlace()) {
                try (var _ = MemoryScope.open()) {
                    train(operation, random);
                }
            }
        }
    }

    @AfterProperty
    void bothKindsOfStepCameUp() {
        assertThat(List.of(taken, skipped)).allMatch(count -> count > 1000);
    }

    private void train(Case operation, SplittableRandom random) {
        Generator generator = Generator.seeded(random.nextLong());
        Layer model = new Sequential(
                new Linear(4, 4, generator),
                new BatchNorm(4),
                Activation.of(x -> x.add(operation.call().apply(Collections.nCopies(operation.arity(), x)))),
                new Linear(4, 4, generator));
        DType stored = oneOf(random, List.of(F32, F32, BF16, F16));
        DType precision = oneOf(random, stored == F16 ? List.of(F32, BF16) : List.of(F32, BF16, F16));
        model.to(stored);
        Optimizer optimizer =
                oneOf(random, OPTIMIZERS).apply(model.parameters(), oneOf(random, List.of(1e-3, 1.0, 1e5, 1e30)));
        if (random.nextInt(4) == 0) {
            optimizer.useStochasticRounding(1);
        }
        GradScaler scaler = GradScaler.of(precision, LossScale.fixed(8));
        boolean scaled = random.nextBoolean();
        for (int step = 0; step < 8; step++) {
            Tensor loss;
            try (var _ = Autocast.to(precision)) {
                loss = model.forward(batch(generator, random).to(stored))
                        .pow(2)
                        .mean()
                        .mul(random.nextInt(4) == 0 ? poison(random) : 1);
            }
            long before = optimizer.steps();
            if (scaled) {
                scaler.backward(loss);
                Gradients.clipNorm(model.parameters(), 1e30);
                scaler.step(optimizer);
            } else {
                loss.backward();
                optimizer.step();
            }
            optimizer.zeroGrad();
            taken += optimizer.steps() - before;
            skipped += before + 1 - optimizer.steps();
            for (Stateful part : List.of(model, optimizer, scaler)) {
                part.state()
                        .forEach((name, value) -> assertThat(
                                        DoubleStream.of(value.toDoubleArray()).allMatch(Double::isFinite))
                                .as(
                                        "%s with %s, %s weights in %s, %s",
                                        name,
                                        operation,
                                        stored,
                                        precision,
                                        optimizer.getClass().getSimpleName())
                                .isTrue());
            }
        }
        model.free();
        optimizer.free();
    }

    private static Tensor batch(Generator generator, SplittableRandom random) {
        Tensor x = generator.randn(4, 4);
        if (random.nextInt(3) == 0) {
            x.select(0, 0).fillInPlace(poison(random));
        }
        return x;
    }

    private static double poison(SplittableRandom random) {
        return POISONS[random.nextInt(POISONS.length)];
    }

    private static <T> T oneOf(SplittableRandom random, List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    @Test
    void aBatchThatOverflowsLeavesNoMarkInBatchNorm() {
        Layer model = new Sequential(new Linear(row(300), null), new BatchNorm(1));
        try (var _ = Autocast.to(F16)) {
            model.forward(row(1, 300).transpose(0, 1));
            for (int step = 0; step < 100; step++) {
                model.forward(row(1, 3).transpose(0, 1));
            }
            model.eval();
            assertThat(model.state().get("1.running_mean").item()).isCloseTo(600, within(0.1));
            assertThat(model.forward(row(3)).item()).isCloseTo(Math.sqrt(0.5), within(1e-3));
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"F32", "BF16", "F16"})
    void aGradientThatIsNotFiniteIsSkippedAndCountedInEveryPrecision(DType precision) {
        Tensor weight = parameter(2);
        Optimizer optimizer = new AdamW(List.of(weight), 0.1);
        GradScaler scaler = GradScaler.of(precision);
        try (var _ = Autocast.to(precision)) {
            scaler.backward(weight.mul(0).sqrt().sum());
        }
        assertThat(scaler.step(optimizer)).isFalse();
        assertThat(scaler.skippedSteps()).isOne();
        assertThat(optimizer.skippedSteps()).isOne();
        optimizer.step();
        assertThat(optimizer.skippedSteps()).isEqualTo(2);
        assertThat(weight.item()).isEqualTo(2);
    }

    @Test
    void anOptimizerThatOnlySkipsSaysSo() {
        Tensor weight = parameter(2);
        Optimizer optimizer = new Sgd(List.of(weight), 0.1);
        weight.setGrad(row(Float.NaN));
        IntStream.range(0, 9).forEach(_ -> optimizer.step());
        assertThatThrownBy(optimizer::step)
                .isInstanceOf(ArithmeticException.class)
                .hasMessageContainingAll("10 times", "zeroGrad()");
    }

    @Test
    void theLossScaleCannotLeakThroughANestedBackwardPass() {
        Tensor inner = parameter(1);
        Tensor loss = Operation.named("nested")
                .apply(
                        call -> {
                            call.gradient(0, dy -> {
                                try (var _ = Autograd.on()) {
                                    inner.mul(1).backward(dy);
                                }
                                return dy;
                            });
                            return call.argument(0).copy();
                        },
                        parameter(1))
                .sum();
        assertThatIllegalStateException()
                .isThrownBy(() -> GradScaler.of(F16, LossScale.fixed(1024)).backward(loss))
                .withMessageContaining("Autograd.gradients");
        assertThat(inner.grad()).isNull();
    }
}
