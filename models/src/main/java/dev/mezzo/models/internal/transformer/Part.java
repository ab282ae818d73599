package dev.mezzo.models.internal.transformer;

import dev.mezzo.nn.Layer;
import dev.mezzo.nn.MultiInputLayer;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.UnaryOperator;

/** A layer that only holds others, so that a model's parameters have the paths that they have in transformers. */
public final class Part extends MultiInputLayer {
    public void add(String name, Layer layer) {
        child(name, layer);
    }

    /** Runs code as this layer, with its memory scope, its name in traces and its hooks. */
    Tensor apply(Tensor x, UnaryOperator<Tensor> code) {
        return runMany(List.of(x), inputs -> List.of(code.apply(inputs.getFirst())))
                .getFirst();
    }
}
