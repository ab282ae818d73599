package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.LayerCall;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

class LayerTest {
    private final Generator random = Generator.seeded(1);

    private Sequential network() {
        return new Sequential(
                new Conv2d(2, 4, 3, ConvOptions.DEFAULT, random),
                new BatchNorm(4),
                Activation.elu(1),
                new MaxPool2d(2),
                new Dropout(0.5, random),
                new Flatten(2, 3),
                new MultiheadAttention(4, 2, random),
                new RmsNorm(4));
    }

    @Test
    void parametersStartWithinPyTorchsBounds() {
        assertFills(new Linear(64, 32, random).weight(), 1 / 8.0);
        assertFills(new Conv2d(8, 64, 3, ConvOptions.DEFAULT.withGroups(2), random).weight(), 1 / 6.0);
        Map<String, Tensor> attention = new MultiheadAttention(96, 4, random).namedParameters();
        assertFills(attention.get("in_proj_weight"), 1 / 8.0);
        assertFills(attention.get("out_proj.weight"), 1 / Math.sqrt(96));
        assertThat(attention.get("in_proj_bias").toFloatArray()).containsOnly(0);
        assertThat(attention.get("out_proj.bias").toFloatArray()).containsOnly(0);
        Map<String, Tensor> norm = new BatchNorm(2).state();
        assertThat(norm.keySet())
                .containsExactly("weight", "bias", "running_mean", "running_var", "num_batches_tracked");
        assertThat(norm.values().stream().map(tensor -> tensor.sum().item())).containsExactly(2.0, 0.0, 0.0, 2.0, 0.0);
    }

    private static void assertFills(Tensor values, double bound) {
        assertThat(values.max().item()).isBetween(0.98 * bound, bound);
        assertThat(values.min().item()).isBetween(-bound, -0.98 * bound);
    }

    @Test
    void dropoutActsInTrainingModeOnly() {
        Layer model = new Sequential(new Sequential(new Dropout(0.75, random)));
        Tensor ones = Tensor.ones(4000);
        assertThat(model.forward(ones).toFloatArray()).containsOnly(0, 4);
        assertThat(model.forward(ones).mean().item()).isCloseTo(1, within(0.1));
        model.eval();
        assertThat(model.forward(ones).toFloatArray()).containsOnly(1);
        assertThat(ones.sum().item()).isEqualTo(4000);
        model.train();
        assertThat(model.forward(ones).toFloatArray()).containsOnly(0, 4);
    }

    @Test
    void attentionDropsOutInTrainingModeOnly() {
        Layer layer = new MultiheadAttention(4, 2, 1, true, random);
        Tensor x = random.randn(1, 3, 4);
        assertThat(layer.forward(x).abs().max().item()).isZero();
        layer.eval();
        assertThat(layer.forward(x).abs().min().item()).isPositive();
    }

    @Test
    void frozenParametersStayUntilThawed() {
        Linear first = new Linear(Tensor.of(new float[] {2}, 1, 1), null);
        Linear second = new Linear(Tensor.of(new float[] {3}, 1, 1), null);
        Layer model = new Sequential(first, second);
        Optimizer optimizer = new Sgd(model.parameters(), 0.5);
        first.requiresGrad(false);
        model.forward(Tensor.ones(1)).sum().backward();
        optimizer.step();
        optimizer.zeroGrad();
        assertThat(List.of(first.weight().item(), second.weight().item())).containsExactly(2.0, 2.0);

        first.requiresGrad(true);
        model.forward(Tensor.ones(1)).sum().backward();
        optimizer.step();
        assertThat(List.of(first.weight().item(), second.weight().item())).containsExactly(1.0, 1.0);
    }

    @Test
    void castingKeepsTiesAndCounters() {
        Embedding table = new Embedding(Tensor.of(new float[] {1, 2, 3, 4}, 2, 2));
        Linear head = new Linear(table.weight(), null);
        Layer model = new Sequential(table, head);
        model.to(DType.BF16);
        Tensor y = model.forward(Tensor.of(new long[] {1}));
        y.sum().backward();
        assertThat(y.dtype()).isEqualTo(DType.BF16);
        assertThat(y.toFloatArray()).containsExactly(11, 25);
        assertThat(model.parameters()).containsExactly(head.weight());
        Map<String, Tensor> state = model.state();
        assertThat(state.get("0.weight")).isSameAs(state.get("1.weight"));
        assertThat(table.weight().grad().dtype()).isEqualTo(DType.BF16);
        assertThat(table.weight().grad().toFloatArray()).containsExactly(3, 4, 7, 10);

        Layer norm = new BatchNorm(1, 0, 0.5);
        norm.to(DType.F16);
        assertThat(norm.forward(Tensor.of(new float[] {1, 3}, 2, 1).to(DType.F16))
                        .toFloatArray())
                .containsExactly(-1, 1);
        assertThat(norm.state().get("running_var").dtype()).isEqualTo(DType.F32);
        assertThat(norm.state().get("running_var").item()).isEqualTo(1.5);
        assertThat(norm.state().get("num_batches_tracked").dtype()).isEqualTo(DType.I64);
    }

    @Test
    void stateCarriesOverAndAMisfitChangesNothing() {
        Tensor x = random.randn(3, 2, 6, 6);
        Layer trained = network();
        Layer fresh = network();
        trained.forward(x);
        trained.eval();
        fresh.eval();
        float[] before = fresh.forward(x).toFloatArray();

        Map<String, Tensor> misfit = new TreeMap<>(trained.state());
        misfit.remove("1.running_var");
        misfit.put("7.weight", Tensor.ones(5));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> fresh.loadState(misfit))
                .withMessageContainingAll("1.running_var", "7.weight");
        assertThat(fresh.forward(x).toFloatArray()).isEqualTo(before);

        fresh.loadState(trained.state());
        assertThat(fresh.forward(x).toFloatArray())
                .isEqualTo(trained.forward(x).toFloatArray())
                .isNotEqualTo(before);
    }

    @Test
    void badSettingsAreRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new MultiheadAttention(6, 4, random))
                .withMessageContaining("4 heads");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new Dropout(1.5, random))
                .withMessageContaining("1.5");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new Conv2d(3, 4, 1, ConvOptions.DEFAULT.withGroups(2), random))
                .withMessageContaining("multiples");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> new BatchNorm(2).forward(Tensor.ones(1, 2)))
                .withMessageContaining("one value per channel");
    }

    /** Tensors outside every scope could be collected at any time, so this waits for those of other tests to go. */
    @Test
    void aLayerLeavesOnlyItsResultAndFreeLeavesNothing() throws InterruptedException {
        long start;
        do {
            start = Memory.liveBytes();
            System.gc();
            Thread.sleep(100);
        } while (Memory.liveBytes() != start);
        Layer model;
        try (var _ = MemoryScope.open()) {
            model = network();
            Tensor x = random.randn(3, 2, 6, 6);
            long before = Memory.liveBytes();
            try (var _ = Autograd.off()) {
                model.forward(x).free();
            }
            assertThat(Memory.liveBytes()).isEqualTo(before);
            model.forward(x).free();
            assertThat(Memory.liveBytes()).isEqualTo(before);

            Optimizer optimizer = new Adam(model.parameters(), 0.1);
            model.forward(x).sum().backward();
            optimizer.step();
            optimizer.free();
        }
        assertThat(Memory.liveBytes()).isGreaterThan(start);
        model.free();
        assertThat(Memory.liveBytes()).isEqualTo(start);
        assertThatIllegalStateException()
                .isThrownBy(() -> model.forward(Tensor.ones(3, 2, 6, 6)))
                .withMessageContaining("freed");
    }

    @Test
    void aCacheCopiesWhatIsAppendedAndRefusesWhatDoesNotFit() {
        try (var cache = new KvCache();
                var _ = MemoryScope.open()) {
            Tensor reused = Tensor.ones(1, 2);
            cache.append(reused, reused.neg());
            List<Tensor> seen = cache.append(reused.fillInPlace(2), reused.neg());
            assertThat(seen.get(0).toFloatArray()).containsExactly(1, 1, 2, 2);
            assertThat(seen.get(1).toFloatArray()).containsExactly(-1, -1, -2, -2);
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> cache.append(reused, Tensor.ones(2, 2)))
                    .withMessageContaining("[.., positions, width]");
            assertThatIllegalArgumentException().isThrownBy(() -> cache.append(reused, Tensor.ones(1, 3)));
            assertThat(cache.length()).isEqualTo(2);
        }
    }

    @Test
    void aLayerGoesByTheNameThatItHasInTheModelThatRunsIt() {
        List<String> paths = new ArrayList<>();
        Layer reused = new Sequential(Activation.of(x -> {
            paths.add(LayerCall.pathOf(LayerCall.CURRENT.get()));
            return x;
        }));
        Layer first = new Sequential(Activation.relu(), reused);
        Layer second = new Sequential(reused);
        List.of(first, second, reused).forEach(layer -> layer.forward(Tensor.ones(1)));
        assertThat(paths).containsExactly("1.0", "0.0", "0");
    }
}
