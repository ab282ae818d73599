package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.cast.HalfCodec.biasedForBf16;
import static dev.mezzo.kernels.internal.simd.Raw.ADDRESS_MASK;
import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.HalfCodec;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/** Adds tiles of one half dtype without widening them first: for so cheap a formula, that was most of the time. */
final class HalfAddition {
    private static final int UPPER = 0xFFFF0000;

    private HalfAddition() {}

    static boolean serves(Operand out, Operand a, Operand b) {
        DType dtype = out.stored();
        return (dtype == DType.BF16 || dtype == DType.F16)
                && isPacked(out, dtype)
                && isPacked(a, dtype)
                && isPacked(b, dtype);
    }

    private static boolean isPacked(Operand operand, DType dtype) {
        return operand.stored() == dtype
                && operand.dtype() == dtype
                && operand.layout().isContiguous();
    }

    /** Adds the whole tile that starts at {@code index}. */
    static void addTile(Operand out, Operand a, Operand b, long index, Workspace space) {
        int n = Workspace.TILE;
        if (out.stored() == DType.BF16) {
            addBf16(out.address(index), a.address(index), b.address(index), n / 2);
        } else {
            addF16(space.floats, a.address(index), b.address(index), n);
            HalfCodec.encodeF16(space.floats, out.address(index), n);
        }
    }

    /** Each lane holds two values, so nothing moves between lanes. A NaN sum of bf16 values has no low bits set. */
    private static void addBf16(long out, long a, long b, int pairs) {
        for (int i = 0; i < pairs; i += LANES) {
            IntVector x = loadBits(a, i);
            IntVector y = loadBits(b, i);
            FloatVector lower = x.lanewise(LSHL, 16)
                    .reinterpretAsFloats()
                    .add(y.lanewise(LSHL, 16).reinterpretAsFloats());
            FloatVector upper =
                    x.and(UPPER).reinterpretAsFloats().add(y.and(UPPER).reinterpretAsFloats());
            storeBits(
                    out,
                    i,
                    biasedForBf16(lower)
                            .lanewise(LSHR, 16)
                            .or(biasedForBf16(upper).and(UPPER)));
        }
    }

    /** Written as {@link HalfCodec}'s loops are, for C2 to vectorise. */
    private static void addF16(float[] out, long a, long b, int n) {
        long x = a & ADDRESS_MASK;
        long y = b & ADDRESS_MASK;
        int count = n & (Raw.MAX_INDEX - 1);
        for (int i = 0; i < count; i++) {
            out[i] = Float.float16ToFloat(ALL.get(JAVA_SHORT_UNALIGNED, x + 2L * i))
                    + Float.float16ToFloat(ALL.get(JAVA_SHORT_UNALIGNED, y + 2L * i));
        }
    }
}
