package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.FloatVector;
import org.jspecify.annotations.Nullable;

/**
 * How a {@link PerConstant} loop turns stored floats into f32 as it loads them. Loops that do little else convert this
 * way, since a codec's pass of its own would double their time.
 */
public enum LoadConversion {
    F32,
    BF16,
    F16,
    F32_AS_BF16,
    F32_AS_F16;

    /** Returns the way to read one dtype as another, or null if only {@link Codec} has one. */
    public static @Nullable LoadConversion of(DType stored, DType dtype) {
        boolean rounds = dtype != stored && dtype != DType.F32;
        if (stored == DType.F32) {
            return !rounds ? F32 : dtype == DType.BF16 ? F32_AS_BF16 : dtype == DType.F16 ? F32_AS_F16 : null;
        }
        return rounds ? null : stored == DType.BF16 ? BF16 : stored == DType.F16 ? F16 : null;
    }

    @Inline
    public static FloatVector load(LoadConversion reading, long address, int index) {
        if (reading == BF16) {
            return HalfCodec.loadBf16(address, index);
        } else if (reading == F16) {
            return HalfCodec.loadF16(address, index);
        } else if (reading == F32_AS_BF16) {
            return HalfCodec.roundedToBf16(Simd.load(address, index));
        } else if (reading == F32_AS_F16) {
            return HalfCodec.roundedToF16(Simd.loadBits(address, index));
        }
        return Simd.load(address, index);
    }

    /** Writes whole vectors of each row as f32. The steps are in bytes. */
    @PerConstant
    public static void copyRows(
            LoadConversion reading, long from, long fromStep, int rows, int columns, long to, long toStep) {
        for (int row = 0; row < rows; row++) {
            for (int i = 0; i < columns; i += LANES) {
                store(to + row * toStep, i, load(reading, from + row * fromStep, i));
            }
        }
    }
}
