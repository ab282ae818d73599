package dev.mezzo.nn;

import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A transposed convolution of sequences, with a "weight" of shape [in, out / groups, length] and a "bias" of shape [out]. */
public final class ConvTranspose1d extends Layer {
    private final Tensor weight;
    private final @Nullable Tensor bias;
    private final ConvOptions options;

    /** Draws filters and a bias evenly from within one over the square root of a filter's size, as PyTorch does. */
    public ConvTranspose1d(long in, long out, int length, ConvOptions options, Generator generator) {
        this(in, out, length, options, true, generator);
    }

    /** As {@link #ConvTranspose1d(long, long, int, ConvOptions, Generator)}, with or without a bias. */
    public ConvTranspose1d(long in, long out, int length, ConvOptions options, boolean hasBias, Generator generator) {
        Filters filters =
                new Filters("ConvTranspose1d", in, out, options.groups(), /* transposed= */ true, List.of(length));
        this.weight = parameter("weight", filters.weight(generator));
        this.bias = hasBias ? parameter("bias", filters.bias(generator)) : null;
        this.options = options;
    }

    /** Returns the weight itself. */
    public Tensor weight() {
        return weight;
    }

    /** Returns the bias itself, or null. */
    public @Nullable Tensor bias() {
        return bias;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.convTranspose1d(weight, bias, options);
    }
}
