package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;

/** Arithmetic on dimensions that several families of operations share. */
public final class Dims {
    private Dims() {}

    /** Resolves a dimension of a tensor that may not be a scalar. */
    public static int resolve(String operation, Tensor input, int dim) {
        if (input.rank() == 0) {
            throw new IllegalArgumentException(
                    "%s: a 0-d tensor has no dimension %d; unsqueeze(0) it first".formatted(operation, dim));
        }
        return Shapes.dim(operation, input.shape(), dim);
    }

    /** Returns which dimensions are named; naming none means all. */
    public static boolean[] chosen(String operation, Shape shape, int... dims) {
        boolean[] chosen = new boolean[Math.max(shape.rank(), 1)];
        Arrays.fill(chosen, dims.length == 0);
        for (int dim : dims) {
            int index = Shapes.dim(operation, shape, dim);
            if (chosen[index]) {
                throw new IllegalArgumentException(
                        "%s: dimensions %s name one twice; list each once".formatted(operation, Arrays.toString(dims)));
            }
            chosen[index] = true;
        }
        return chosen;
    }

    /** Returns the shape with the chosen dimensions at size 1, or dropped. */
    public static Shape folded(Shape shape, boolean[] chosen, boolean keepDims) {
        long[] sizes = new long[shape.rank()];
        int rank = 0;
        for (int dim = 0; dim < sizes.length; dim++) {
            if (keepDims || !chosen[dim]) {
                sizes[rank++] = chosen[dim] ? 1 : shape.size(dim);
            }
        }
        return Shape.of(Arrays.copyOf(sizes, rank));
    }

    /** Returns how many elements fold into each result. */
    public static long length(Shape shape, boolean[] chosen) {
        long length = 1;
        for (int dim = 0; dim < shape.rank(); dim++) {
            length *= chosen[dim] ? shape.size(dim) : 1;
        }
        return length;
    }

    /** Throws unless each result has some of {@code length} elements to choose from. */
    public static void requireChoice(String operation, Shape shape, long length) {
        if (length == 0) {
            throw new IllegalArgumentException("%s: shape %s has no element to choose; reduce over non-empty dimensions"
                    .formatted(operation, shape));
        }
    }

    public static Shape batchOf(Shape matrices) {
        return Shapes.splice(matrices, matrices.rank() - 2, matrices.rank());
    }

    public static Shape withoutLast(Shape shape) {
        return Shapes.splice(shape, shape.rank() - 1, shape.rank());
    }

    public static Shape withLast(Shape shape, long... sizes) {
        return Shapes.splice(shape, shape.rank(), shape.rank(), sizes);
    }

    /** Puts sizes of 1 in front, as broadcasting does, until there are {@code rank} dimensions. */
    public static Shape withRank(Shape shape, int rank) {
        long[] ones = new long[rank - shape.rank()];
        Arrays.fill(ones, 1);
        return Shapes.splice(shape, 0, 0, ones);
    }
}
