package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;

/** Copies whose elements are rolled, repeated in place, or moved to or from a diagonal. */
public final class Rearrangements {
    private static final Definition ROLL = Definition.typedByFirst(1, "roll");
    private static final Definition INTERLEAVE = Definition.typedByFirst(1, "repeatInterleave");
    private static final Definition DIAG = Definition.typedByFirst(1, "diag");

    /** The side of the largest square tensor. */
    private static final long LONGEST_SIDE = 1 << 24;

    private Rearrangements() {}

    public static Tensor roll(Tensor input, long shift, int dim) {
        int along = Dims.resolve("roll", input, dim);
        long size = input.size(along);
        long moved = Math.floorMod(shift, Math.max(size, 1));
        return ROLL.compose(
                call -> Tensor.cat(
                        call.argument(0)
                                .split(new long[] {size - moved, moved}, along)
                                .reversed(),
                        along),
                input);
    }

    public static Tensor repeatInterleave(Tensor input, long times, int dim) {
        int along = Dims.resolve("repeatInterleave", input, dim);
        if (times < 0) {
            throw new IllegalArgumentException("repeatInterleave: the count is %d; pass 0 or more".formatted(times));
        }
        return INTERLEAVE.compose(
                call -> {
                    Tensor sources =
                            Tensor.arange(input.size(along)).unsqueeze(1).expand(-1, times);
                    return call.argument(0).indexSelect(along, sources.flatten());
                },
                input);
    }

    public static Tensor repeatInterleave(Tensor input, Tensor counts, int dim) {
        int along = Dims.resolve("repeatInterleave", input, dim);
        long size = input.size(along);
        if (!counts.dtype().isInteger() || counts.rank() > 1 || (counts.numel() != size && counts.numel() != 1)) {
            throw new IllegalArgumentException(
                    "repeatInterleave: the counts are %s %s; pass one integer, or a vector of %d for dimension %d of shape %s"
                            .formatted(counts.dtype(), counts.shape(), size, dim, input.shape()));
        }
        return INTERLEAVE.compose(
                call -> call.argument(0)
                        .indexSelect(along, sources(call.argument(1).expand(size))),
                input,
                counts);
    }

    /** Returns each index as often as its count says: a position's index is the number of runs that have ended by it. */
    private static Tensor sources(Tensor counts) {
        double total = counts.to(DType.F64).sum().item();
        if (counts.lt(0).any().item() != 0 || total > 0x1p48) {
            throw new IllegalArgumentException(
                    "repeatInterleave: the counts run from %d to %d; each must be 0 or more, and their sum at most 2^48"
                            .formatted(
                                    counts.min().toLongArray()[0], counts.max().toLongArray()[0]));
        }
        Tensor ends = counts.cumsum(0);
        return Tensor.zeros(DType.I64, (long) total + 1)
                .scatterAdd(0, ends, ends.onesLike())
                .slice(0, 0, -1)
                .cumsum(0);
    }

    public static Tensor diag(Tensor input, long diagonal) {
        if (input.rank() != 1 && input.rank() != 2) {
            throw new IllegalArgumentException(
                    "diag: the input has shape %s; pass a vector or a matrix".formatted(input.shape()));
        }
        if (input.rank() == 1 && (double) input.numel() + Math.abs((double) diagonal) > LONGEST_SIDE) {
            throw new IllegalArgumentException(
                    "diag: a matrix with %d elements on diagonal %d is too large; keep its side within 2^24"
                            .formatted(input.numel(), diagonal));
        }
        return DIAG.compose(
                call -> input.rank() == 1
                        ? matrixOf(call.argument(0), diagonal)
                        : diagonalOf(call.argument(0), diagonal),
                input);
    }

    private static Tensor diagonalOf(Tensor matrix, long diagonal) {
        long offset = Math.clamp(diagonal, -matrix.size(0), matrix.size(1));
        long row = Math.max(-offset, 0);
        long column = Math.max(offset, 0);
        long length = Math.min(matrix.size(0) - row, matrix.size(1) - column);
        long start = row * matrix.size(1) + column;
        long step = matrix.size(1) + 1;
        return matrix.flatten().slice(0, start, start + length * step, step).copy();
    }

    /** With a row of zeros after each element, each falls one place further along in its row of the matrix. */
    private static Tensor matrixOf(Tensor vector, long diagonal) {
        long length = vector.numel();
        long above = Math.max(diagonal, 0);
        long below = Math.max(-diagonal, 0);
        Tensor square = vector.unsqueeze(1)
                .pad(0, length)
                .flatten()
                .slice(0, 0, length * length)
                .reshape(length, length);
        return diagonal == 0 ? square : square.pad(above, below, below, above);
    }
}
