package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static jdk.incubator.vector.VectorOperators.GE;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import java.util.concurrent.atomic.AtomicBoolean;
import jdk.incubator.vector.IntVector;

/** Looks for infinities and NaN. */
public final class Finite {
    private static final int EXPONENT = 0x7F800000;

    private Finite() {}

    /** Tells whether every element of a floating operand is finite. */
    public static boolean all(Operand in) {
        Domain domain = Domain.of(in.dtype());
        if (in.count() <= TILE
                && in.stored() == in.dtype()
                && in.dtype() == domain.dtype
                && in.layout().isContiguous()) {
            return in.count() == 0 || all(domain, in.address(0), (int) in.count());
        }
        AtomicBoolean finite = new AtomicBoolean(true);
        Workers.splitTiles(in.count(), 1, (from, to, space) -> {
            long tile = space.tile(domain);
            for (long index = from; index < to && finite.get(); index += TILE) {
                int n = (int) Math.min(TILE, to - index);
                if (!all(domain, in.read(domain, index, n, tile, space), n)) {
                    finite.set(false);
                }
            }
        });
        return finite.get();
    }

    /** Tells whether exactly {@code n} contiguous values are finite. */
    public static boolean all(Domain domain, long values, int n) {
        int whole = domain == Domain.FLOAT ? n & -LANES : 0;
        boolean finite = whole == 0 || wholeVectors(values, whole);
        for (int i = whole; i < n; i++) {
            finite &= Double.isFinite(domain == Domain.FLOAT ? Raw.getFloat(values, i) : Raw.getDouble(values, i));
        }
        return finite;
    }

    private static boolean wholeVectors(long values, int n) {
        IntVector largest = IntVector.zero(Simd.INTS);
        for (int i = 0; i < n; i += LANES) {
            largest = largest.max(Simd.loadBits(values, i).and(EXPONENT));
        }
        return !largest.compare(GE, EXPONENT).anyTrue();
    }
}
