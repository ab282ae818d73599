package dev.mezzo.core.internal;

import dev.mezzo.core.Shape;
import java.util.Arrays;

/** Shape rules that operations share. Each takes the operation's name for its error. */
public final class Shapes {
    public static final Shape SCALAR = Shape.of();

    private Shapes() {}

    /** Resolves a possibly negative dimension. As in PyTorch, a scalar accepts 0 and -1. */
    public static int dim(String operation, Shape shape, int dim) {
        return position(operation, shape, dim, Math.max(shape.rank(), 1));
    }

    /** Resolves the place for a new dimension, which may be after the last. */
    public static int newDim(String operation, Shape shape, int dim) {
        return position(operation, shape, dim, shape.rank() + 1);
    }

    private static int position(String operation, Shape shape, int dim, int count) {
        if (dim < -count || dim >= count) {
            throw new IllegalArgumentException("%s: shape %s has no dimension %d; use one from %d to %d"
                    .formatted(operation, shape, dim, -count, count - 1));
        }
        return dim < 0 ? dim + count : dim;
    }

    public static Shape broadcast(String operation, Shape a, Shape b) {
        if (b.rank() == 0 || a.equals(b)) {
            return a;
        }
        long[] sizes = new long[Math.max(a.rank(), b.rank())];
        for (int back = 1; back <= sizes.length; back++) {
            long left = back <= a.rank() ? a.size(-back) : 1;
            long right = back <= b.rank() ? b.size(-back) : 1;
            if (left != right && left != 1 && right != 1) {
                throw new IllegalArgumentException(("%s: shapes %s and %s do not broadcast (%d vs %d in dimension %d);"
                                + " reshape one so that, from the right, the sizes are equal or 1")
                        .formatted(operation, a, b, left, right, -back));
            }
            sizes[sizes.length - back] = left == 1 ? right : left;
        }
        return Shape.of(sizes);
    }

    public static void requireBroadcastsTo(String operation, Shape from, Shape to) {
        if (!broadcast(operation, to, from).equals(to)) {
            throw new IllegalArgumentException(
                    "%s: shape %s does not broadcast to %s; from the right, each size must be the same or 1"
                            .formatted(operation, from, to));
        }
    }

    /** Returns {@code requested} with its one -1, if any, chosen to keep the number of elements. */
    public static Shape reshaped(String operation, Shape from, long... requested) {
        long[] sizes = requested.clone();
        int open = -1;
        for (int dim = 0; dim < sizes.length && open < 0; dim++) {
            if (sizes[dim] == -1) {
                open = dim;
                sizes[dim] = 1;
            }
        }
        if (Arrays.stream(sizes).allMatch(size -> size >= 0)) {
            long known = Shape.of(sizes).numel();
            if (open < 0 && known == from.numel()) {
                return Shape.of(sizes);
            }
            if (open >= 0 && known > 0 && from.numel() % known == 0) {
                sizes[open] = from.numel() / known;
                return Shape.of(sizes);
            }
        }
        throw new IllegalArgumentException(
                "%s: the %d elements of %s do not fit %s; the sizes must multiply to %d, with at most one -1"
                        .formatted(operation, from.numel(), from, Arrays.toString(requested), from.numel()));
    }

    public static Shape with(Shape shape, int dim, long size) {
        long[] sizes = shape.toArray();
        sizes[dim] = size;
        return Shape.of(sizes);
    }

    /** Replaces the dimensions from {@code from} up to {@code to} by any number of others. */
    public static Shape splice(Shape shape, int from, int to, long... replacement) {
        return Shape.of(splice(shape.toArray(), from, to, replacement));
    }

    static long[] splice(long[] values, int from, int to, long... replacement) {
        long[] result = Arrays.copyOf(values, values.length - (to - from) + replacement.length);
        System.arraycopy(replacement, 0, result, from, replacement.length);
        System.arraycopy(values, to, result, from + replacement.length, values.length - to);
        return result;
    }

    /** Multiplies the sizes from {@code from} up to {@code to}. */
    public static long product(Shape shape, int from, int to) {
        long product = 1;
        for (int dim = from; dim < to; dim++) {
            product *= shape.size(dim);
        }
        return product;
    }
}
