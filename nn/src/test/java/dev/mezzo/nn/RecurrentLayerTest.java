package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@link LayersAgainstPyTorchTest} has the results and the gradients. */
class RecurrentLayerTest {
    private static final RecurrentOptions DEEP =
            RecurrentOptions.DEFAULT.withLayers(2).withBidirectional(true);

    private final Generator random = Generator.seeded(0);

    private static double[] outputsAndGradients(LSTM layer, Tensor x, Tensor lengths) {
        LSTM.Result result = layer.unroll(x, lengths);
        result.output().sum().add(result.cell().sum()).backward();
        List<Tensor> gradients =
                layer.parameters().stream().map(p -> p.grad().flatten()).toList();
        double[] all = Tensor.cat(List.of(result.output().flatten(), Tensor.cat(gradients, 0)), 0)
                .toDoubleArray();
        layer.parameters().forEach(Tensor::zeroGrad);
        return all;
    }

    @Test
    void neitherThePaddingsValuesNorRecomputingChangesABit() {
        LSTM layer = new LSTM(2, 3, DEEP, random);
        Tensor x = random.randn(3, 4, 2);
        Tensor lengths = Tensor.of(new int[] {2, 0, 3});
        Tensor poisoned = x.maskedFill(Tensor.arange(4).reshape(4, 1).ge(lengths.reshape(3, 1, 1)), Double.NaN);
        double[] expected = outputsAndGradients(layer, x, lengths);
        assertThat(outputsAndGradients(layer, poisoned, lengths)).containsExactly(expected, within(0.0));
        try (var _ = Layers.recompute(layer)) {
            assertThat(outputsAndGradients(layer, x, lengths)).containsExactly(expected);
        }
    }

    /** Many rows and few take different products. In f64, a layer is composed of other operations. */
    @ParameterizedTest
    @CsvSource({"5, 37, F32, 1e-4", "33, 37, F32, 1e-4", "50, 70, F32, 1e-4", "33, 37, F16, 1e-2"})
    void aBatchOfAnySizeAgreesWithF64(int batch, int width, DType dtype, double share) {
        LSTM layer = new LSTM(3, width, DEEP, random);
        layer.to(dtype);
        Tensor x = random.randn(batch, 4, 3).to(dtype);
        Tensor lengths = random.randint(1, 5, batch);
        Tensor found = Tensor.of(outputsAndGradients(layer, x, lengths));
        layer.to(DType.F64);
        Tensor exact = Tensor.of(outputsAndGradients(layer, x.to(DType.F64), lengths));
        assertThat(found.sub(exact).abs().div(exact.abs().add(1)).max().item()).isLessThan(share);
    }

    @Test
    void aFrozenLayerPassesOnTheSameGradient() {
        GRU layer = new GRU(3, 64, random);
        Tensor x = random.randn(33, 4, 3).requiresGrad(true);
        layer.forward(x).sum().backward();
        float[] expected = x.grad().toFloatArray();
        x.zeroGrad();
        layer.parameters().forEach(parameter -> parameter.requiresGrad(false));
        layer.forward(x).sum().backward();
        assertThat(x.grad().toFloatArray()).containsExactly(expected, within(1e-5f));
    }

    @Test
    void dropoutActsBetweenLayersInTraining() {
        Tensor x = random.randn(2, 3, 2);
        GRU single = new GRU(2, 3, RecurrentOptions.DEFAULT.withDropout(1), random);
        GRU stacked = new GRU(2, 3, DEEP.withDropout(1), random);
        assertThat(single.forward(x).toFloatArray())
                .isNotEqualTo(single.forward(x.neg()).toFloatArray());
        assertThat(stacked.forward(x).toFloatArray())
                .isEqualTo(stacked.forward(x.neg()).toFloatArray())
                .doesNotContain(0);
        stacked.eval();
        assertThat(stacked.forward(x).toFloatArray())
                .isNotEqualTo(stacked.forward(x.neg()).toFloatArray());
    }

    @Test
    void parametersAreDrawnAsInPyTorch() {
        LSTM layer = new LSTM(3, 64, DEEP, random);
        assertThat(layer.namedParameters().keySet())
                .startsWith("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0", "weight_ih_l0_reverse");
        assertThat(layer.parameters())
                .allSatisfy(p -> assertThat(p.abs().max().item()).isBetween(0.12, 0.125));
    }

    @Test
    void aHalfPrecisionCellCountsPastWhereItsDtypeWouldStop() {
        LSTM counter = new LSTM(1, 1, random);
        counter.state().forEach((name, tensor) -> tensor.fillInPlace(name.startsWith("bias") ? 20 : 0));
        counter.to(DType.BF16);
        Tensor cell = counter.unroll(Tensor.zeros(DType.BF16, 300, 1), null).cell();
        assertThat(cell.dtype()).isEqualTo(DType.BF16);
        assertThat(cell.item()).isEqualTo(300);
    }

    @Test
    void aLongSequenceNeedsNoDeepStackAndLeavesNothing() {
        LSTM layer = new LSTM(2, 2, random);
        long live = Memory.liveBytes();
        try (var _ = MemoryScope.open()) {
            Tensor x = random.randn(2, 2000, 2).requiresGrad(true);
            layer.unroll(x, Tensor.of(new long[] {2000, 1})).output().sum().backward();
            assertThat(x.grad().ne(0).all(-1).sum(-1).toLongArray()).containsExactly(2000, 1);
            layer.parameters().forEach(Tensor::zeroGrad);
        }
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
    }

    @Test
    void misfitsAreRefused() {
        GRU layer = new GRU(2, 3, DEEP, random);
        Tensor x = Tensor.ones(5, 4, 2);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> layer.forward(Tensor.ones(5, 4, 3)))
                .withMessageContaining("[batch, steps, 2]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> layer.unroll(x, null, Tensor.ones(5, 4, 3)))
                .withMessageContaining("pass [4, 5, 3]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> layer.unroll(x, Tensor.arange(5).add(1)))
                .withMessageContaining("from 1 to 5");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> layer.unroll(x, Tensor.ones(5)))
                .withMessageContaining("integers of shape [5]");
    }
}
