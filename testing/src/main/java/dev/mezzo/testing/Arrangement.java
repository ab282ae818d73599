package dev.mezzo.testing;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.stream.IntStream;

/** Ways to lay the same values out in memory. Gaps between floating values hold NaN, so that reading one shows. */
public enum Arrangement {
    /** Row-major, without gaps. */
    CONTIGUOUS,
    /** Column-major, as a transposed matrix is. */
    REVERSED,
    /** Every second element along every dimension, from an offset. */
    STEPPED,
    /** Contiguous rows with gaps between them, from an offset. */
    SLICED,
    /** With a stride of 0 along each dimension where the values repeat, as in the gradient of a sum. */
    EXPANDED;

    /** Returns a copy of a tensor's values in this layout, which has no gradient. */
    public Tensor of(Tensor values) {
        try (var _ = MemoryScope.open()) {
            return arrange(values.detach()).keep();
        }
    }

    private Tensor arrange(Tensor values) {
        long[] sizes = values.shape().toArray();
        int rank = sizes.length;
        if (this == CONTIGUOUS || rank == 0) {
            return values.contiguous().copy();
        }
        if (this == REVERSED) {
            int[] order = IntStream.range(0, rank).map(dim -> rank - 1 - dim).toArray();
            return values.permute(order).contiguous().copy().permute(order);
        }
        if (this == EXPANDED) {
            Tensor distinct = values;
            for (int dim = 0; dim < rank; dim++) {
                Tensor first = distinct.slice(dim, 0, 1);
                distinct = haveSameValues(first.expand(sizes), values) ? first : distinct;
            }
            return distinct.copy().expand(sizes);
        }
        int step = this == STEPPED ? 2 : 1;
        Tensor view = Tensor.full(
                values.dtype().isFloating() ? Double.NaN : 1,
                values.dtype(),
                Arrays.stream(sizes).map(size -> size * step + 1).toArray());
        for (int dim = 0; dim < rank; dim++) {
            view = view.slice(dim, 1, Long.MAX_VALUE, step);
        }
        return view.copyInPlace(values);
    }

    private static boolean haveSameValues(Tensor a, Tensor b) {
        return a.dtype() == DType.I64
                ? Arrays.equals(a.toLongArray(), b.toLongArray())
                : Arrays.equals(a.toDoubleArray(), b.toDoubleArray());
    }
}
