package dev.mezzo.nn;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** A layer whose "weight" is a matrix that can be narrowed to 8 or 4 bits. It is a parameter until then. */
public abstract sealed class NarrowableLayer extends Layer permits Embedding, Linear {
    private @Nullable Tensor wide;
    private @Nullable ScaledTensor scaled;

    @SuppressWarnings("this-escape") // The methods are final.
    NarrowableLayer(Tensor weight) {
        this.wide = parameter("weight", weight);
    }

    @SuppressWarnings("this-escape") // The methods are final.
    NarrowableLayer(ScaledTensor weight) {
        narrowTo(weight);
    }

    /**
     * Returns the weight itself.
     *
     * @throws IllegalStateException if it is scaled
     */
    public final Tensor weight() {
        if (wide == null) {
            throw new IllegalStateException(
                    "weight: this layer's weight is %s; get it from scaledWeight()".formatted(scaled));
        }
        return wide;
    }

    /** Returns the weight itself if it is scaled, and else null. */
    public final @Nullable ScaledTensor scaledWeight() {
        return scaled;
    }

    /** Tells whether the weight is stored as [in, out], as GPT-2's are. A scaled weight never is. */
    public boolean isTransposed() {
        return false;
    }

    /** Returns what {@link Layers#narrow} would make of the weight, in the current memory scope. */
    public final ScaledTensor narrowed(ScaledFormat format) {
        try (var _ = MemoryScope.open()) {
            return ScaledTensor.of(matrix(), format).keep();
        }
    }

    /** Returns the wide weight with a row for each output or index. */
    final Tensor matrix() {
        return isTransposed() ? weight().detach().transpose(0, 1) : weight();
    }

    /** Returns what this layer would give with another weight. */
    public abstract Tensor computeWith(ScaledTensor weight, Tensor input);

    abstract Tensor computeWide(Tensor weight, Tensor input);

    @Override
    protected final Tensor compute(Tensor input) {
        return scaled == null ? computeWide(weight(), input) : computeWith(scaled, input);
    }

    final void narrowTo(ScaledTensor weight) {
        holdScaled(weight);
        scaled = weight;
        wide = null;
    }
}
