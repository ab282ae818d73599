package dev.mezzo.kernels.internal.simd;

import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Raw.at;

import java.nio.ByteOrder;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/**
 * The vector species, and whole-vector access by address.
 *
 * <p>A loop over f32 rounds its count up to whole vectors and has no tail, so every element takes the same path.
 * Reading past the end is safe because each block of memory has slack; {@link Operand#target} keeps writes in bounds.
 * A vector is passed to {@link Inline} methods only.
 */
public final class Simd {
    /** The property lets tests run the code of a width that the CPU lacks, emulated. */
    static final int BITS = Integer.getInteger(
            "mezzo.internal.vectorBits", Math.clamp(VectorShape.preferredShape().vectorBitSize(), 128, 512));

    public static final VectorSpecies<Float> FLOATS = VectorSpecies.of(float.class, VectorShape.forBitSize(BITS));
    public static final VectorSpecies<Integer> INTS = VectorSpecies.of(int.class, VectorShape.forBitSize(BITS));
    public static final VectorSpecies<Short> SHORTS = VectorSpecies.of(short.class, VectorShape.forBitSize(BITS / 2));

    /** No vector is under 64 bits, so beside 128-bit floats this has twice their lanes. */
    public static final VectorSpecies<Byte> BYTES =
            VectorSpecies.of(byte.class, VectorShape.forBitSize(Math.max(64, BITS / 4)));

    public static final int LANES = FLOATS.length();
    public static final ByteOrder ORDER = ByteOrder.nativeOrder();

    private Simd() {}

    @Inline
    public static FloatVector load(long address, int index) {
        return FloatVector.fromMemorySegment(FLOATS, ALL, at(address, index, 4), ORDER);
    }

    @Inline
    public static IntVector loadBits(long address, int index) {
        return IntVector.fromMemorySegment(INTS, ALL, at(address, index, 4), ORDER);
    }

    @Inline
    public static void store(long address, int index, FloatVector vector) {
        vector.intoMemorySegment(ALL, at(address, index, 4), ORDER);
    }

    @Inline
    public static void storeBits(long address, int index, IntVector vector) {
        vector.intoMemorySegment(ALL, at(address, index, 4), ORDER);
    }

    @Inline
    public static FloatVector splat(float value) {
        return FloatVector.broadcast(FLOATS, value);
    }

    public static int roundUp(int n, int multiple) {
        return Math.ceilDiv(n, multiple) * multiple;
    }
}
