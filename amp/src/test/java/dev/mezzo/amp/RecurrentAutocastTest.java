package dev.mezzo.amp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.nn.GRU;
import dev.mezzo.nn.LSTM;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.RecurrentOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class RecurrentAutocastTest {
    private final Generator random = Generator.seeded(0);

    @ParameterizedTest
    @EnumSource(names = {"BF16", "F16"})
    void theCellAndItsGatesStayInF32(DType dtype) {
        // The other gates are wide open, and the forget gate is one that 16 bits would round to 1.
        LSTM layer = new LSTM(1, 1, random);
        layer.state().values().forEach(tensor -> tensor.fillInPlace(0));
        layer.state().get("bias_ih_l0").copyInPlace(Tensor.of(new float[] {20, 9, 20, 20}));
        Tensor x = Tensor.zeros(300, 1);
        double exact = layer.unroll(x, null).cell().item();
        try (var _ = Autocast.to(dtype)) {
            Tensor cell = layer.unroll(x, null).cell();
            assertThat(cell.dtype()).isEqualTo(DType.F32);
            assertThat(cell.item()).isEqualTo(exact).isBetween(294.0, 295.0);
        }
    }

    @ParameterizedTest
    @CsvSource({"BF16, 0x1p-8", "F16, 0x1p-11"})
    void gradientsStrayByAFewRoundings(DType dtype, double rounding) {
        RecurrentOptions deep = RecurrentOptions.DEFAULT.withLayers(2).withBidirectional(true);
        for (Layer layer : List.of(new LSTM(8, 8, deep, random), new GRU(8, 8, deep, random))) {
            try (var _ = MemoryScope.open()) {
                Tensor x = random.randn(4, 12, 8);
                Tensor exact = gradients(layer, x, DType.F32);
                assertThat(gradients(layer, x, dtype)
                                .sub(exact)
                                .norm()
                                .div(exact.norm())
                                .item())
                        .isStrictlyBetween(0.0, 4 * rounding);
            }
        }
    }

    private static Tensor gradients(Layer layer, Tensor x, DType dtype) {
        layer.parameters().forEach(Tensor::zeroGrad);
        Tensor loss;
        try (var _ = Autocast.to(dtype)) {
            loss = layer.forward(x).pow(2).sum();
        }
        loss.backward();
        return Tensor.cat(
                layer.parameters().stream().map(p -> p.grad().flatten()).toList(), 0);
    }
}
