package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import java.util.function.LongToDoubleFunction;
import java.util.function.LongUnaryOperator;

/** Fills an operand from a function of each element's index, in f64 or i64, rounding once. */
public final class Fill {
    private static final int COST = 16;

    private Fill() {}

    /** The operand is contiguous. */
    public static void zeros(Operand out) {
        int width = out.stored().byteSize();
        Workers.splitTiles(out.count(), 1, (from, to, space) -> Raw.zero(out.address(from), (to - from) * width));
    }

    public static void reals(Operand out, Rounding rounding, LongToDoubleFunction valueAt) {
        fill(out, Domain.DOUBLE, rounding, index -> Double.doubleToRawLongBits(valueAt.applyAsDouble(index)));
    }

    public static void wholes(Operand out, LongUnaryOperator valueAt) {
        fill(out, Domain.LONG, Rounding.NEAREST_EVEN, valueAt);
    }

    private static void fill(Operand out, Domain domain, Rounding rounding, LongUnaryOperator bitsAt) {
        Workers.splitTiles(out.count(), COST, (from, to, space) -> {
            long tile = space.tile(domain);
            for (long index = from; index < to; index += TILE) {
                int n = (int) Math.min(TILE, to - index);
                for (int i = 0; i < n; i++) {
                    Raw.setLong(tile, i, bitsAt.applyAsLong(index + i));
                }
                out.write(domain, index, n, tile, rounding, space);
            }
        });
    }
}
