package dev.mezzo.tensor;

import dev.mezzo.tensor.internal.ops.nn.Convolutions;
import dev.mezzo.tensor.internal.ops.nn.TransposedConvolutions;

/** How the filters of {@link Tensor#conv2d} move over an image, or those of {@link Tensor#conv1d} along a sequence. Immutable. */
public final class ConvOptions {
    /** A stride and a dilation of 1, no padding, and one group. */
    public static final ConvOptions DEFAULT = new ConvOptions(Pair.ONES, Pair.ZEROS, Pair.ONES, 1, Pair.ZEROS);

    private final Pair stride;
    private final Pair padding;
    private final Pair dilation;
    private final int groups;
    private final Pair outputPadding;

    private ConvOptions(Pair stride, Pair padding, Pair dilation, int groups, Pair outputPadding) {
        this.stride = stride;
        this.padding = padding;
        this.dilation = dilation;
        this.groups = groups;
        this.outputPadding = outputPadding;
    }

    /** Moves the filters this many pixels at a time. */
    public ConvOptions withStride(int both) {
        return withStride(both, both);
    }

    /** As {@link #withStride(int)}, for each axis. */
    public ConvOptions withStride(int height, int width) {
        return new ConvOptions(Pair.atLeast(1, "withStride", height, width), padding, dilation, groups, outputPadding);
    }

    /** Adds this many zeros on every side of the image. */
    public ConvOptions withPadding(int both) {
        return withPadding(both, both);
    }

    /** As {@link #withPadding(int)}, for each axis. */
    public ConvOptions withPadding(int height, int width) {
        return new ConvOptions(stride, Pair.atLeast(0, "withPadding", height, width), dilation, groups, outputPadding);
    }

    /** Sets a filter's weights this many pixels apart. */
    public ConvOptions withDilation(int both) {
        return withDilation(both, both);
    }

    /** As {@link #withDilation(int)}, for each axis. */
    public ConvOptions withDilation(int height, int width) {
        return new ConvOptions(stride, padding, Pair.atLeast(1, "withDilation", height, width), groups, outputPadding);
    }

    /** Splits the input channels and the filters into groups; each filter sees its own group's channels. */
    public ConvOptions withGroups(int groups) {
        if (groups < 1) {
            throw new IllegalArgumentException("withGroups: got %d; pass 1 or more".formatted(groups));
        }
        return new ConvOptions(stride, padding, dilation, groups, outputPadding);
    }

    /** Lengthens the result of a transposed convolution at the end of each axis, by less than the stride or the dilation. */
    public ConvOptions withOutputPadding(int both) {
        return withOutputPadding(both, both);
    }

    /** As {@link #withOutputPadding(int)}, for each axis. */
    public ConvOptions withOutputPadding(int height, int width) {
        return new ConvOptions(stride, padding, dilation, groups, Pair.atLeast(0, "withOutputPadding", height, width));
    }

    /** Returns the number of groups. */
    public int groups() {
        return groups;
    }

    Convolutions convolution(String operation) {
        if (!outputPadding.equals(Pair.ZEROS)) {
            throw new IllegalArgumentException(
                    "%s: the options have an output padding of %d by %d, which only a transposed convolution takes; leave it out"
                            .formatted(operation, outputPadding.height(), outputPadding.width()));
        }
        return plain();
    }

    TransposedConvolutions transposed() {
        return new TransposedConvolutions(plain(), outputPadding.height(), outputPadding.width());
    }

    private Convolutions plain() {
        return new Convolutions(
                new Convolutions.Steps(stride.height(), padding.height(), dilation.height()),
                new Convolutions.Steps(stride.width(), padding.width(), dilation.width()),
                groups);
    }
}
