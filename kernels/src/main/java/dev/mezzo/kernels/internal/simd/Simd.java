package dev.mezzo.kernels.internal.simd;

import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Raw.at;

import dev.mezzo.kernels.internal.cast.Operand;
import java.nio.ByteOrder;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.LongVector;
import jdk.incubator.vector.Vector;
import jdk.incubator.vector.VectorShape;
import jdk.incubator.vector.VectorSpecies;

/**
 * The vector species, and whole-vector access by address.
 *
 * <p>A loop rounds its count up to whole vectors and has no tail, so every element takes the same path.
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

    public static final VectorSpecies<Double> DOUBLES = VectorSpecies.of(double.class, VectorShape.forBitSize(BITS));
    public static final VectorSpecies<Long> LONGS = VectorSpecies.of(long.class, VectorShape.forBitSize(BITS));

    /** These have as many lanes as {@link #DOUBLES}. */
    public static final VectorSpecies<Float> HALF_FLOATS =
            VectorSpecies.of(float.class, VectorShape.forBitSize(BITS / 2));

    public static final VectorSpecies<Integer> HALF_INTS =
            VectorSpecies.of(int.class, VectorShape.forBitSize(BITS / 2));

    public static final int LANES = FLOATS.length();
    public static final int WIDE_LANES = DOUBLES.length();
    public static final int VECTOR_BYTES = BITS / 8;
    public static final ByteOrder ORDER = ByteOrder.nativeOrder();

    public static final Class<? extends FloatVector> FLOAT_VECTOR =
            FloatVector.zero(FLOATS).getClass();

    private Simd() {}

    /** Tells C2 the class of a converted vector. Otherwise it goes by a profile, which other species spoil, and may box the vector. */
    @Inline
    public static FloatVector floats(Vector<Float> converted) {
        return FLOAT_VECTOR.cast(converted);
    }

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

    @Inline
    public static DoubleVector loadDoubles(long address, int index) {
        return DoubleVector.fromMemorySegment(DOUBLES, ALL, at(address, index, 8), ORDER);
    }

    @Inline
    public static LongVector loadLongs(long address, int index) {
        return LongVector.fromMemorySegment(LONGS, ALL, at(address, index, 8), ORDER);
    }

    @Inline
    public static void storeDoubles(long address, int index, DoubleVector vector) {
        vector.intoMemorySegment(ALL, at(address, index, 8), ORDER);
    }

    @Inline
    public static void storeLongs(long address, int index, LongVector vector) {
        vector.intoMemorySegment(ALL, at(address, index, 8), ORDER);
    }

    @Inline
    public static DoubleVector wide(double value) {
        return DoubleVector.broadcast(DOUBLES, value);
    }

    public static int roundUp(int n, int multiple) {
        return Math.ceilDiv(n, multiple) * multiple;
    }
}
