package dev.mezzo.nn;

import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** The weight of a linear layer or an embedding: a parameter, until it is narrowed. */
final class Weight {
    private final Layer owner;
    private @Nullable Tensor wide;
    private @Nullable ScaledTensor scaled;

    Weight(Layer owner, Tensor initial) {
        this.owner = owner;
        this.wide = owner.parameter("weight", initial);
    }

    Weight(Layer owner, ScaledTensor initial) {
        this.owner = owner;
        narrowTo(initial);
    }

    void narrowTo(ScaledTensor narrow) {
        scaled = owner.holdScaled(narrow);
        wide = null;
    }

    @Nullable
    ScaledTensor scaled() {
        return scaled;
    }

    Tensor wide() {
        if (wide == null) {
            throw new IllegalStateException(
                    "weight: this layer's weight is %s; get it from scaledWeight()".formatted(scaled));
        }
        return wide;
    }
}
