package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import java.util.List;

/** Layers that run one after another, named "0", "1" and so on. */
public final class Sequential extends Layer {
    private final List<Layer> layers;

    /** Chains the given layers. */
    public Sequential(Layer... layers) {
        this(List.of(layers));
    }

    /** Chains the given layers. */
    public Sequential(List<? extends Layer> layers) {
        this.layers = List.copyOf(layers);
        for (int i = 0; i < layers.size(); i++) {
            child(Integer.toString(i), layers.get(i));
        }
    }

    /** Returns the layers in order. */
    public List<Layer> layers() {
        return layers;
    }

    @Override
    protected Tensor compute(Tensor input) {
        Tensor x = input;
        for (int i = 0; i < layers.size(); i++) {
            Tensor next = layers.get(i).forward(x);
            if (i > 0) {
                x.free();
            }
            x = next;
        }
        return x;
    }
}
