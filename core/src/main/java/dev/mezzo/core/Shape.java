package dev.mezzo.core;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The sizes of a tensor's dimensions: at most 32 of them, and at most 2^48 elements. Immutable. */
public final class Shape {
    private static final int MAX_RANK = 32;
    private static final long MAX_ELEMENTS = 1L << 48;

    private final long[] sizes;
    private final long numel;

    private Shape(long[] sizes) {
        if (sizes.length > MAX_RANK) {
            throw new IllegalArgumentException(
                    "a shape has at most %d dimensions, not %d; merge some".formatted(MAX_RANK, sizes.length));
        }
        // An empty shape is bounded too, as if its zeros were ones, so that its strides cannot overflow.
        long bound = 1;
        boolean empty = false;
        for (long size : sizes) {
            if (size < 0) {
                throw new IllegalArgumentException(
                        "shape %s has a negative size; use sizes of 0 or more".formatted(Arrays.toString(sizes)));
            }
            if ((double) size * (double) bound > (double) MAX_ELEMENTS) {
                throw new IllegalArgumentException(
                        "shape %s is too large; use at most 2^48 elements".formatted(Arrays.toString(sizes)));
            }
            bound *= Math.max(size, 1);
            empty |= size == 0;
        }
        this.sizes = sizes;
        this.numel = empty ? 0 : bound;
    }

    /** Returns the shape with these sizes; with none, that of a scalar. */
    public static Shape of(long... sizes) {
        return new Shape(sizes.clone());
    }

    /** Returns the number of dimensions. */
    public int rank() {
        return sizes.length;
    }

    /** Returns the size of a dimension; -1 is the last. */
    public long size(int dim) {
        if (dim < -sizes.length || dim >= sizes.length) {
            throw new IllegalArgumentException(
                    "size: shape %s has no dimension %d; name one of its %d".formatted(this, dim, sizes.length));
        }
        return sizes[dim < 0 ? dim + sizes.length : dim];
    }

    /** Returns the number of elements. */
    public long numel() {
        return numel;
    }

    /** Returns a copy of the sizes. */
    public long[] toArray() {
        return sizes.clone();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Shape that && Arrays.equals(sizes, that.sizes);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(sizes);
    }

    @Override
    public String toString() {
        return Arrays.toString(sizes);
    }
}
