package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.DOUBLES;
import static dev.mezzo.kernels.internal.simd.Simd.LONGS;
import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.storeDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.storeLongs;

import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.LongVector;

/** Fills an operand with values that follow from each element's index, in f64 or i64, rounding once. */
public final class Fill {
    private Fill() {}

    /** Writes to a tile the values of the {@code n} elements from {@code index} on. It may write whole vectors. */
    public interface Source {
        void write(long tile, long index, int n, Workspace space);
    }

    public static void with(Operand out, Domain domain, int cost, Source source) {
        Workers.splitTiles(out.count(), cost, (from, to, space) -> {
            long tile = space.tile(domain);
            for (long index = from; index < to; index += TILE) {
                int n = (int) Math.min(TILE, to - index);
                long target = out.target(domain, index, n, tile);
                long mark = space.mark();
                source.write(target, index, n, space);
                space.rewind(mark);
                out.write(domain, index, n, target, space);
            }
        });
    }

    /** The operand is contiguous. */
    public static void zeros(Operand out) {
        int width = out.stored().byteSize();
        Workers.splitTiles(out.count(), 1, (from, to, space) -> Raw.zero(out.address(from), (to - from) * width));
    }

    /** Writes the one element of an operand. */
    public static void real(Operand out, double value) {
        ScalarCodec.store(
                out.stored(), out.address(0), 0, ScalarCodec.encode(value, out.stored(), Rounding.NEAREST_EVEN, 0));
    }

    /** As {@link #real}. */
    public static void whole(Operand out, long value) {
        ScalarCodec.store(
                out.stored(), out.address(0), 0, ScalarCodec.encode(value, out.stored(), Rounding.NEAREST_EVEN, 0));
    }

    /** Writes {@code start + index * step}. */
    public static void wholeRamp(Operand out, long start, long step) {
        with(out, Domain.LONG, 2, (tile, index, n, _) -> countFrom(tile, start + index * step, step, n));
    }

    /** Writes {@code start + count * step}, where the count moves from {@code first} in a direction of 1 or -1. */
    public static void realRamp(Operand out, double start, double step, long first, int direction) {
        with(
                out,
                Domain.DOUBLE,
                2,
                (tile, index, n, _) -> ramp(tile, start, step, (double) (first + direction * index), direction, n));
    }

    /** Writes whole vectors of evenly spaced longs. */
    private static void countFrom(long tile, long first, long step, int n) {
        LongVector values = LongVector.zero(LONGS).addIndex(1).mul(step).add(first);
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeLongs(tile, i, values.add(i * step));
        }
    }

    private static void ramp(long tile, double start, double step, double first, int direction, int n) {
        DoubleVector counts = DoubleVector.zero(DOUBLES).addIndex(1).fma(direction, first);
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeDoubles(tile, i, counts.mul(step).add(start));
            counts = counts.add(direction * WIDE_LANES);
        }
    }

    /** Zeroes what lies beyond a diagonal of each matrix of a contiguous operand: above it if {@code above}, and else below. */
    public static void zeroTriangle(Operand out, long diagonal, boolean above) {
        long rows = out.size(-2);
        long columns = out.size(-1);
        int width = out.stored().byteSize();
        Workers.split(out.count() / columns, columns, (from, to, space) -> {
            for (long row = from; row < to; row++) {
                long edge = Math.clamp(row % rows + diagonal + (above ? 1 : 0), 0, columns);
                Raw.zero(
                        out.address(row * columns) + (above ? edge * width : 0),
                        (above ? columns - edge : edge) * width);
            }
        });
    }
}
