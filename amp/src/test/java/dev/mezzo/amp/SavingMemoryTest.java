package dev.mezzo.amp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.Adam;
import dev.mezzo.nn.BatchNorm;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.LayerNorm;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.MultiheadAttention;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Each way to save memory is held against the same training without it. */
@MemoryScoped(mayLeak = true)
final class SavingMemoryTest {
    private static final int TOKENS = 256;
    private static final int WIDTH = 64;

    /** Draws, moves running statistics, reads a buffer that it changes, and uses a tensor that is freed before backward. */
    private static final class Block extends Layer {
        private final Layer inner;
        private final Tensor level = buffer("level", Tensor.ones(WIDTH));
        private Tensor gate;

        Block(Generator random) {
            gate = random.rand(WIDTH);
            inner = child(
                    "inner",
                    new Sequential(
                            new LayerNorm(WIDTH),
                            new MultiheadAttention(WIDTH, 2, 0.1, true, random),
                            new Linear(WIDTH, 4 * WIDTH, random),
                            new BatchNorm(4 * WIDTH),
                            Activation.of(Tensor::gelu),
                            new Dropout(0.2, random),
                            new Linear(4 * WIDTH, WIDTH, random)));
        }

        @Override
        protected Tensor compute(Tensor x) {
            level.mulInPlace(0.9);
            Tensor change = inner.forward(x);
            return Fusion.run(() -> x.add(change.tanh().mul(gate).mul(level.copy())));
        }
    }

    private static final class Run implements AutoCloseable {
        final Generator random = Generator.seeded(1);
        final List<Block> blocks = List.of(new Block(random), new Block(random), new Block(random));
        final Layer model = new Sequential(blocks);
        final Tensor input = random.randn(TOKENS, WIDTH);
        long held;

        Tensor loss(DType precision, boolean narrow) {
            long before = Memory.liveBytes();
            Tensor loss;
            try (var _ = MemoryScope.open();
                    var _ = Autocast.to(precision, Policy.standard().exceptLayer("1.inner.2"));
                    var _ = narrow ? Autograd.narrowActivations() : Autograd.on()) {
                loss = model.forward(input).mseLoss(input.sin()).keep();
            }
            held = Memory.liveBytes() - before;
            return loss;
        }

        Tensor gradients() {
            return Tensor.cat(
                    model.parameters().stream()
                            .map(parameter -> parameter.grad().flatten())
                            .toList(),
                    0);
        }

        @Override
        public void close() {
            model.free();
        }
    }

    private static Map<String, List<Double>> values(Map<String, Tensor> state) {
        Map<String, List<Double>> values = new TreeMap<>();
        state.forEach((name, tensor) ->
                values.put(name, Arrays.stream(tensor.toDoubleArray()).boxed().toList()));
        return values;
    }

    @ParameterizedTest
    @CsvSource({"F32, false", "BF16, false", "F16, false", "BF16, true"})
    void recomputingChangesNoBit(DType precision, boolean narrow) {
        try (Run plain = new Run();
                Run thrifty = new Run()) {
            thrifty.blocks.forEach(Layers::recompute);
            for (Run run : List.of(plain, thrifty)) {
                // Two passes before one backward, so that the second has moved the buffers on.
                Tensor loss = run.loss(precision, narrow).add(run.loss(precision, narrow));
                run.blocks.forEach(block -> block.gate.free());
                GradScaler.of(precision).backward(loss);
            }
            assertThat(thrifty.gradients().isFinite().all().item()).isEqualTo(1);
            assertThat(thrifty.gradients().toFloatArray())
                    .isEqualTo(plain.gradients().toFloatArray());
            assertThat(values(thrifty.model.state())).isEqualTo(values(plain.model.state()));
            assertThat(thrifty.random.nextLong()).isEqualTo(plain.random.nextLong());
            // The inputs of two blocks, and two tensors for the loss.
            assertThat(thrifty.held).isLessThan(5L * TOKENS * WIDTH * 4).isLessThan(plain.held / 3);
        }
    }

    @Test
    void aRecomputedGraphLeavesNothingBehindAndCanBeKept() {
        try (Run run = new Run()) {
            run.blocks.forEach(Layers::recompute);
            long before = Memory.liveBytes();
            run.loss(DType.BF16, true).free();
            assertThat(Memory.liveBytes()).isLessThanOrEqualTo(before);
            Tensor loss = run.loss(DType.F32, false);
            List<Tensor> first = run.model.parameters().subList(0, 1);
            try (var _ = Autograd.keepGraph()) {
                assertThat(Autograd.gradients(loss, first).getFirst().toFloatArray())
                        .isEqualTo(Autograd.gradients(loss, first).getFirst().toFloatArray());
            }
        }
    }

    @Test
    void recomputingRefusesWhatHasChangedSinceTheForwardPass() {
        try (Run run = new Run()) {
            run.blocks.forEach(Layers::recompute);
            Tensor loss = run.loss(DType.F32, false);
            run.model.eval();
            assertThatIllegalStateException().isThrownBy(loss::backward).withMessageContaining("training mode");
            Tensor other = run.loss(DType.F32, false);
            run.blocks.getLast().gate = Tensor.ones(WIDTH);
            assertThatIllegalStateException().isThrownBy(other::backward).withMessageContaining("its fields");
            Tensor next = run.loss(DType.F32, false);
            run.model.state().get("0.inner.2.bias").addInPlace(1);
            assertThatIllegalStateException().isThrownBy(next::backward).withMessageContaining("changed in place");
        }
    }

    @ParameterizedTest
    @CsvSource({"F32, 0.36", "BF16, 0.6"})
    void narrowActivationsKeepTheLossAndNearlyTheGradients(DType precision, double share) {
        try (Run plain = new Run();
                Run thrifty = new Run()) {
            Tensor exact = plain.loss(precision, false);
            Tensor loss = thrifty.loss(precision, true);
            assertThat(loss.item()).isEqualTo(exact.item());
            assertThat((double) thrifty.held).isLessThan(share * (double) plain.held);
            exact.backward();
            loss.backward();
            // Rounding to E4M3 moves a value by at most a sixteenth.
            assertThat(thrifty.gradients()
                            .sub(plain.gradients())
                            .norm(2)
                            .div(plain.gradients().norm(2))
                            .item())
                    .isStrictlyBetween(0.0, 1.0 / 16);
        }
    }

    @Test
    void weightsMasksAndWhatIsComparedStayExact() {
        Tensor weight = Generator.seeded(1).randn(WIDTH, WIDTH);
        Tensor x = Generator.seeded(2).randn(TOKENS, WIDTH).requiresGrad(true);
        List<UnaryOperator<Tensor>> chains = List.of(
                y -> y.linear(weight, null),
                y -> y.add(1).max(1),
                y -> y.add(1).logSoftmax(1).select(1, 0),
                y -> y.add(1).maskedFill(y.gt(2), Double.NEGATIVE_INFINITY).sigmoid());
        for (UnaryOperator<Tensor> chain : chains) {
            Tensor loss;
            try (var _ = Autograd.narrowActivations()) {
                loss = chain.apply(x).sum();
            }
            assertThat(Autograd.gradients(loss, List.of(x)).getFirst().toFloatArray())
                    .isEqualTo(Autograd.gradients(chain.apply(x).sum(), List.of(x))
                            .getFirst()
                            .toFloatArray());
        }
    }

    /** Descends a bowl whose sides differ in steepness by a factor of a thousand, with noise. */
    private static final class Descent {
        final Tensor weight = Tensor.ones(61, 101).requiresGrad(true);
        final Adam optimizer = new Adam(List.of(weight), 0.01);

        Descent(int bits) {
            optimizer.setStateBits(bits);
        }

        Descent steps(int count) {
            for (int i = 0; i < count; i++) {
                try (var _ = MemoryScope.open()) {
                    Tensor steepness =
                            Generator.seeded(0).uniform(-7, 0, 61, 101).exp();
                    weight.setGrad(weight.detach()
                            .add(Generator.seeded(optimizer.steps()).randn(61, 101))
                            .mul(steepness));
                    optimizer.step();
                }
            }
            return this;
        }

        Descent resumedWith(int bits) {
            Descent next = new Descent(bits);
            next.weight.detach().copyInPlace(weight.detach());
            next.optimizer.loadState(optimizer.state());
            return next;
        }

        double distanceTo(Descent other) {
            return weight.sub(other.weight).abs().mean().item();
        }
    }

    @Test
    void eightBitAveragesFollowTheWideOnesInAQuarterOfTheMemory() {
        Descent wide = new Descent(32).steps(100);
        Descent narrow = new Descent(8).steps(100);
        assertThat(wide.weight.mean().item()).isLessThan(0.5);
        assertThat(narrow.distanceTo(wide)).isStrictlyBetween(0.0, 0.03);
        assertThat(narrow.optimizer.state().values().stream()
                        .mapToLong(part -> part.numel() * part.dtype().byteSize())
                        .sum())
                .isLessThan(61 * 101 * 21 / 10);
    }

    @Test
    void eightBitAveragesResumeExactlyAndConvertBothWays() {
        Descent whole = new Descent(8).steps(40);
        assertThat(new Descent(8).steps(20).resumedWith(8).steps(20).distanceTo(whole))
                .isZero();
        assertThat(new Descent(8).steps(20).resumedWith(32).steps(20).distanceTo(whole))
                .isLessThan(0.01);
        Descent loaded = new Descent(32).steps(20).resumedWith(8).steps(20);
        assertThat(loaded.distanceTo(new Descent(32).steps(40))).isLessThan(0.01);
        Descent switched = new Descent(32).steps(20);
        switched.optimizer.setStateBits(8);
        assertThat(switched.steps(20).distanceTo(loaded)).isZero();
    }

    @Test
    void aTinyAverageBesideAHugeOneTakesNoHugeStep() {
        Descent descent = new Descent(8);
        Tensor gradient = Generator.seeded(1).uniform(-30, 10, 61, 101).exp();
        for (int step = 0; step < 30; step++) {
            descent.weight.setGrad(step < 3 ? gradient : gradient.zerosLike());
            Tensor before = descent.weight.detach().copy();
            descent.optimizer.step();
            assertThat(descent.weight.sub(before).abs().max().item()).isLessThan(0.02);
        }
    }
}
