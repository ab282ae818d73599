package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static jdk.incubator.vector.VectorOperators.LSHL;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/** The kinds of element that a {@link ScaledMatrix} holds, and how vectors of them become f32. */
public enum Code {
    INT8(DType.I8, DType.F32, 127),
    E4M3(DType.F8_E4M3, DType.F32, 448),
    /** E4M3 again, whose scale is the exponent byte that OCP calls E8M0. */
    MXFP8(DType.F8_E4M3, DType.U8, 448),
    /** E2M1, two to a byte with the first in the lower half, and a scale of E8M0. */
    MXFP4(DType.U8, DType.U8, 6),
    /** Integers from -8 to 7, plus 8, two to a byte in the same way. The extreme of a block is -8, so a scale has a sign. */
    INT4(DType.U8, DType.F16, 8);

    /** The value of each E8M0 byte. */
    static final float[] POWERS = new float[256];

    private static final float[] E2M1 = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6, -0f, -0.5f, -1, -1.5f, -2, -3, -4, -6};
    public static final IntVector E2M1_FIRST =
            FloatVector.fromArray(Simd.FLOATS, E2M1, 0).reinterpretAsInts();
    public static final IntVector E2M1_SECOND =
            FloatVector.fromArray(Simd.FLOATS, E2M1, LANES % 16).reinterpretAsInts();

    static {
        for (int biased = 0; biased < 255; biased++) {
            POWERS[biased] = Math.scalb(1f, biased - 127);
        }
        POWERS[255] = Float.NaN;
    }

    public final DType stored;
    public final DType scale;
    final float largest;

    Code(DType stored, DType scale, float largest) {
        this.stored = stored;
        this.scale = scale;
        this.largest = largest;
    }

    /** Returns the bytes that so many elements of a row take. */
    public long bytes(long count) {
        return isNibbles() ? (count + 1) / 2 : count;
    }

    public boolean isNibbles() {
        return stored == DType.U8;
    }

    /** Tells whether scales may have a dtype. Published int4 weights have those of their model. */
    public boolean takesScales(DType dtype) {
        return dtype == scale || (this == INT4 && (dtype == DType.BF16 || dtype == DType.F32));
    }

    /** Reads E8M0, or else f32. */
    @Inline
    static float scale(Code code, long scales, int block) {
        return code == MXFP8 || code == MXFP4 ? POWERS[Raw.getByte(scales, block) & 0xFF] : Raw.getFloat(scales, block);
    }

    /** Takes sign-extended bytes, of which none may be NaN. It never computes on a subnormal. */
    @Inline
    public static FloatVector ofE4m3(IntVector bytes) {
        IntVector normal = bytes.and(0x7F).lanewise(LSHL, 20).add(120 << 23);
        // Read as if normal, a subnormal v comes out as (smallest + v) / 2, which is below the smallest normal.
        IntVector subnormal =
                normal.add(1 << 23).reinterpretAsFloats().sub(0x1p-6f).reinterpretAsInts();
        return normal.min(subnormal).or(bytes.and(Integer.MIN_VALUE)).reinterpretAsFloats();
    }

    /** Looks up the lowest four bits of each lane as E2M1. A selection ignores the bits that it has no use for. */
    @Inline
    public static FloatVector ofNibbles(IntVector nibbles) {
        if (LANES == 16) {
            return nibbles.selectFrom(E2M1_FIRST).reinterpretAsFloats();
        }
        IntVector magnitude = LANES == 8 ? nibbles.selectFrom(E2M1_FIRST) : nibbles.selectFrom(E2M1_FIRST, E2M1_SECOND);
        return magnitude.or(nibbles.lanewise(LSHL, 28).and(Integer.MIN_VALUE)).reinterpretAsFloats();
    }
}
