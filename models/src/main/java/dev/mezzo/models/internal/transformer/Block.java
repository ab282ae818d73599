package dev.mezzo.models.internal.transformer;

import dev.mezzo.nn.KvCache;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Attention and then a feed-forward network, each inside a residual connection. */
public record Block(
        Part part,
        Attention attention,
        Residual aroundAttention,
        UnaryOperator<Tensor> feedForward,
        Residual aroundFeedForward) {
    public static UnaryOperator<Tensor> feedForward(Layer up, UnaryOperator<Tensor> activation, Layer down) {
        return x -> down.forward(activation.apply(up.forward(x)));
    }

    public static UnaryOperator<Tensor> gated(Layer gate, Layer up, UnaryOperator<Tensor> activation, Layer down) {
        return x -> {
            Tensor gates = gate.forward(x);
            Tensor values = up.forward(x);
            return down.forward(Fusion.run(() -> activation.apply(gates).mul(values)));
        };
    }

    /** As {@link #gated}, where one layer gives the gates and then the values. */
    public static UnaryOperator<Tensor> gatedByHalves(
            Layer up, UnaryOperator<Tensor> activation, UnaryOperator<Tensor> dropout, Layer down) {
        return x -> {
            List<Tensor> halves = up.forward(x).chunk(2, -1);
            return down.forward(dropout.apply(
                    Fusion.run(() -> activation.apply(halves.get(0)).mul(halves.get(1)))));
        };
    }

    Tensor apply(Tensor input, Pass pass, @Nullable KvCache cache) {
        return part.apply(
                input,
                x -> aroundFeedForward.around(
                        aroundAttention.around(x, h -> attention.apply(h, pass, cache)), feedForward));
    }
}
