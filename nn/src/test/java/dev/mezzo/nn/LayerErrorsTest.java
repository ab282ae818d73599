package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import org.junit.jupiter.api.Test;

class LayerErrorsTest {
    private final Generator random = Generator.seeded(0);

    private static Layer nested(Layer layer) {
        return new Sequential(new Identity(), new Sequential(layer));
    }

    @Test
    void aRefusalNamesTheInnermostLayerOnce() {
        Linear linear = new Linear(3, 2, random);
        Tensor x = Tensor.ones(4);
        Throwable bare = catchThrowable(() -> x.linear(linear.weight(), linear.bias()));
        Layer model = nested(linear);
        try (var _ = Layers.recompute(Layers.all(model).get("1"));
                var _ = Layers.hook(linear, (inputs, layer) -> layer.apply(inputs))) {
            assertThatThrownBy(() -> model.forward(x))
                    .isExactlyInstanceOf(IllegalArgumentException.class)
                    .hasMessage("%s (in Linear '1.0')", bare.getMessage())
                    .hasStackTraceContaining("Tensor.linear");
        }
    }

    @Test
    void soDoesAnIndexOutOfRange() {
        assertThatThrownBy(() -> nested(new Embedding(3, 2, random)).forward(Tensor.arange(4)))
                .isExactlyInstanceOf(IndexOutOfBoundsException.class)
                .hasMessageEndingWith(" (in Embedding '1.0')");
    }

    @Test
    void aLayerThatRunsAloneIsNotNamedTwice() {
        assertThatThrownBy(() -> new GRU(3, 2, random).forward(Tensor.ones(4)))
                .hasMessageStartingWith("GRU: ")
                .hasMessageNotContaining("(in ");
    }

    @Test
    void anExceptionOfTheUsersOwnClassIsLeftAlone() {
        RuntimeException own = new NumberFormatException("own");
        Layer model = nested(Activation.of(_ -> {
            throw own;
        }));
        assertThatThrownBy(() -> model.forward(Tensor.ones(1))).isSameAs(own);
    }
}
