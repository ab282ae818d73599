package dev.mezzo.tensor.support;

import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.stream.IntStream;

/** Ways to lay the same values out in memory. Gaps hold NaN, so that reading one shows. */
public enum Arrangement {
    CONTIGUOUS,
    /** Column-major. */
    REVERSED,
    /** Every second element along every dimension, from an offset. */
    STEPPED,
    /** Contiguous rows with gaps between them, from an offset. */
    SLICED;

    Tensor of(Tensor values) {
        long[] sizes = values.shape().toArray();
        int rank = sizes.length;
        if (this == CONTIGUOUS || rank == 0) {
            return values.copy();
        }
        if (this == REVERSED) {
            int[] order = IntStream.range(0, rank).map(dim -> rank - 1 - dim).toArray();
            return values.permute(order).copy().permute(order);
        }
        int step = this == STEPPED ? 2 : 1;
        Tensor view = Tensor.full(
                Double.NaN,
                values.dtype(),
                Arrays.stream(sizes).map(size -> size * step + 1).toArray());
        for (int dim = 0; dim < rank; dim++) {
            view = view.slice(dim, 1, Long.MAX_VALUE, step);
        }
        return view.copyInPlace(values);
    }
}
