package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Tensors;
import java.util.List;

/** Layers that run one after another, named "0", "1" and so on. */
public final class Sequential extends Layer {

    /** Chains the given layers. */
    public Sequential(Layer... layers) {
        this(List.of(layers));
    }

    /** Chains the given layers. */
    public Sequential(List<? extends Layer> layers) {

        for (int i = 0; i < layers.size(); i++) {
            child(Integer.toString(i), layers.get(i));
        }
    }

    /** Returns the layers in order. */
    public List<Layer> layers() {
        return List.copyOf(children.values());
    }

    @Override
    protected Tensor compute(Tensor input) {
        Tensor x = input;
        for (Layer layer : children.values()) {
            Tensor next = layer.forward(x);
            if (x != input) {
                Tensors.freeUnlessKept(x);
            }
            x = next;
        }
        return x;
    }
}
