package dev.mezzo.nn;

import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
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
        int groups = options.groups();
        if (in < 1 || out < 1 || length < 1 || in % groups != 0 || out % groups != 0) {
            throw new IllegalArgumentException(
                    ("ConvTranspose1d: cannot take %d channels to %d with filters of length %d in %d"
                                    + " group(s); use positive sizes, and channels that are multiples of the groups")
                            .formatted(in, out, length, groups));
        }
        long reached = out / groups;
        double bound = 1 / Math.sqrt((double) reached * length);
        this.weight = parameter("weight", generator.uniform(-bound, bound, in, reached, length));
        this.bias = hasBias ? parameter("bias", generator.uniform(-bound, bound, out)) : null;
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
