package dev.mezzo.tensor;

import dev.mezzo.tensor.internal.ops.nn.Pooling;

/** The windows of {@link Tensor#maxPool2d} and {@link Tensor#avgPool2d}. Immutable. */
public final class PoolOptions {
    private final Pair size;
    private final Pair stride;
    private final Pair padding;
    private final Pair dilation;
    private final boolean ceilMode;

    private PoolOptions(Pair size, Pair stride, Pair padding, Pair dilation, boolean ceilMode) {
        if (padding.height() > size.height() / 2 || padding.width() > size.width() / 2) {
            throw new IllegalArgumentException(
                    "withPadding: %d by %d is too much for a window of %d by %d; pad by at most half of it"
                            .formatted(padding.height(), padding.width(), size.height(), size.width()));
        }
        this.size = size;
        this.stride = stride;
        this.padding = padding;
        this.dilation = dilation;
        this.ceilMode = ceilMode;
    }

    /** Returns square windows that lie side by side, with no padding. */
    public static PoolOptions window(int size) {
        return window(size, size);
    }

    /** As {@link #window(int)}, for each axis. */
    public static PoolOptions window(int height, int width) {
        Pair size = Pair.atLeast(1, "PoolOptions.window", height, width);
        return new PoolOptions(size, size, Pair.ZEROS, Pair.ONES, false);
    }

    /** Moves the window this many pixels at a time. */
    public PoolOptions withStride(int both) {
        return withStride(both, both);
    }

    /** As {@link #withStride(int)}, for each axis. */
    public PoolOptions withStride(int height, int width) {
        return new PoolOptions(size, Pair.atLeast(1, "withStride", height, width), padding, dilation, ceilMode);
    }

    /** Pads every side by at most half a window. Padding is never a maximum, and counts as zeros in a mean. */
    public PoolOptions withPadding(int both) {
        return withPadding(both, both);
    }

    /** As {@link #withPadding(int)}, for each axis. */
    public PoolOptions withPadding(int height, int width) {
        return new PoolOptions(size, stride, Pair.atLeast(0, "withPadding", height, width), dilation, ceilMode);
    }

    /** Sets a window's pixels this far apart, which only {@link Tensor#maxPool2d} allows. */
    public PoolOptions withDilation(int both) {
        return withDilation(both, both);
    }

    /** As {@link #withDilation(int)}, for each axis. */
    public PoolOptions withDilation(int height, int width) {
        return new PoolOptions(size, stride, padding, Pair.atLeast(1, "withDilation", height, width), ceilMode);
    }

    /** Keeps a last window that starts inside the image and reaches past the padding, or drops it. */
    public PoolOptions withCeilMode(boolean ceilMode) {
        return new PoolOptions(size, stride, padding, dilation, ceilMode);
    }

    Pooling.Windows down() {
        return new Pooling.Windows(size.height(), stride.height(), padding.height(), dilation.height(), ceilMode);
    }

    Pooling.Windows across() {
        return new Pooling.Windows(size.width(), stride.width(), padding.width(), dilation.width(), ceilMode);
    }
}
