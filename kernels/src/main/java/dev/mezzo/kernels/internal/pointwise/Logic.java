package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadLongs;
import static dev.mezzo.kernels.internal.simd.Simd.storeLongs;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import jdk.incubator.vector.LongVector;

/** Logic on whole vectors of booleans, eight to a long. Any byte but zero is true, and results are 1 or 0. */
final class Logic {
    private static final long ONES = 0x0101010101010101L;

    private enum Gate {
        AND,
        OR,
        XOR,
        NOT
    }

    private Logic() {}

    static void apply(Formula formula, long out, long a, long b, int n) {
        Gate gate = switch (formula) {
            case AND -> Gate.AND;
            case OR -> Gate.OR;
            case XOR -> Gate.XOR;
            default -> Gate.NOT;
        };
        apply(gate, out, a, b, Math.ceilDiv(n, 8));
    }

    @PerConstant
    private static void apply(Gate gate, long out, long a, long b, int longs) {
        for (int i = 0; i < longs; i += WIDE_LANES) {
            LongVector x = topBits(loadLongs(a, i));
            LongVector y = topBits(loadLongs(b, i));
            LongVector z = gate == Gate.AND
                    ? x.and(y)
                    : gate == Gate.OR ? x.or(y) : gate == Gate.XOR ? x.lanewise(XOR, y) : x.not();
            storeLongs(out, i, z.lanewise(LSHR, 7).and(ONES));
        }
    }

    /** Sets the top bit of each byte that is not zero. */
    @Inline
    private static LongVector topBits(LongVector bytes) {
        return bytes.and(0x7F * ONES).add(0x7F * ONES).or(bytes);
    }
}
