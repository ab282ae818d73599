package dev.mezzo.kernels;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.FloatFormat;
import dev.mezzo.kernels.internal.cast.SegmentCast;
import dev.mezzo.kernels.internal.simd.Platform;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * Casts without tensors: of single values, arrays and memory segments. Each rounds the exact value once, and gives the
 * bits that a tensor's cast would. NaN stays NaN, with any payload.
 *
 * {@snippet :
 * short[] halves = new short[floats.length];
 * Casts.encode(floats, halves, DType.BF16);
 * Casts.decode(halves, DType.BF16, floats);
 * }
 *
 * <p>Bad arguments throw {@link IllegalArgumentException} before anything is written.
 */
public final class Casts {
    private Casts() {}

    /** Returns the bits of the nearest value of F16, BF16, F8_E4M3 or F8_E5M2, in the low 16 or 8 bits. */
    public static int encode(double value, DType dtype) {
        return encode(value, dtype, Rounding.NEAREST_EVEN);
    }

    /**
     * As {@link #encode(double, DType)}, with a choice of rounding. A stochastic one makes the same draw on every
     * call, so give each value its own index with {@link Rounding#startingAt}.
     */
    public static int encode(double value, DType dtype, Rounding rounding) {
        return narrowFormat("encode", dtype).encode(value, Objects.requireNonNull(rounding, "rounding"), 0);
    }

    /** Returns the exact value of the low 16 bits as F16 or BF16, or of the low 8 as F8_E4M3 or F8_E5M2. */
    public static float decode(int bits, DType dtype) {
        return switch (dtype) {
            case F16 -> Float.float16ToFloat((short) bits);
            case BF16 -> Float.intBitsToFloat(bits << 16);
            default -> narrowFormat("decode", dtype).decode(bits);
        };
    }

    /** Rounds floats to the nearest F16 or BF16, into an array of the same length. */
    public static void encode(float[] values, short[] bits, DType dtype) {
        encode(values, bits, dtype, Rounding.NEAREST_EVEN);
    }

    /** As {@link #encode(float[], short[], DType)}, with a choice of rounding. */
    public static void encode(float[] values, short[] bits, DType dtype, Rounding rounding) {
        requireWidth("encode", dtype, Short.BYTES);
        convert("encode", MemorySegment.ofArray(values), DType.F32, MemorySegment.ofArray(bits), dtype, rounding);
    }

    /** Rounds floats to the nearest F8_E4M3 or F8_E5M2, into an array of the same length. */
    public static void encode(float[] values, byte[] bits, DType dtype) {
        encode(values, bits, dtype, Rounding.NEAREST_EVEN);
    }

    /** As {@link #encode(float[], byte[], DType)}, with a choice of rounding. */
    public static void encode(float[] values, byte[] bits, DType dtype, Rounding rounding) {
        requireWidth("encode", dtype, Byte.BYTES);
        convert("encode", MemorySegment.ofArray(values), DType.F32, MemorySegment.ofArray(bits), dtype, rounding);
    }

    /** Widens F16 or BF16 bits, exactly, into an array of the same length. */
    public static void decode(short[] bits, DType dtype, float[] values) {
        requireWidth("decode", dtype, Short.BYTES);
        decode(MemorySegment.ofArray(bits), dtype, values);
    }

    /** Widens F8_E4M3 or F8_E5M2 bits, exactly, into an array of the same length. */
    public static void decode(byte[] bits, DType dtype, float[] values) {
        requireWidth("decode", dtype, Byte.BYTES);
        decode(MemorySegment.ofArray(bits), dtype, values);
    }

    private static void decode(MemorySegment bits, DType dtype, float[] values) {
        convert("decode", bits, dtype, MemorySegment.ofArray(values), DType.F32, Rounding.NEAREST_EVEN);
    }

    /**
     * Casts between any two dtypes, to nearest. Floats to integers truncate and saturate, with NaN as 0; integers to
     * narrower ones wrap.
     *
     * <p>The segments hold the same number of elements, in native byte order and at any alignment; wrap an array or a
     * buffer with {@link MemorySegment#ofArray(double[])} or {@link MemorySegment#ofBuffer}. They may be the very same
     * bytes, but must not otherwise overlap. {@link Threads} share a large cast, unless a segment is confined.
     */
    public static void convert(MemorySegment source, DType from, MemorySegment target, DType to) {
        convert(source, from, target, to, Rounding.NEAREST_EVEN);
    }

    /**
     * As {@link #convert(MemorySegment, DType, MemorySegment, DType)}, with a choice of rounding, which matters for a
     * floating target only.
     */
    public static void convert(MemorySegment source, DType from, MemorySegment target, DType to, Rounding rounding) {
        convert("convert", source, from, target, to, rounding);
    }

    private static void convert(
            String operation, MemorySegment source, DType from, MemorySegment target, DType to, Rounding rounding) {
        Platform.requireVectors();
        Objects.requireNonNull(rounding, "rounding");
        long count = count(operation, "source", source, from);
        long room = count(operation, "target", target, to);
        if (count != room) {
            throw new IllegalArgumentException(
                    "%s: the source has %d %s values, but the target holds %d %s values; make them agree"
                            .formatted(operation, count, from, room, to));
        }
        if (target.isReadOnly()) {
            throw new IllegalArgumentException("%s: the target is read-only; pass a writable one".formatted(operation));
        }
        long shared =
                source.asOverlappingSlice(target).map(MemorySegment::byteSize).orElse(0L);
        if (shared != 0 && shared != Math.max(source.byteSize(), target.byteSize())) {
            throw new IllegalArgumentException(
                    "%s: the source and the target overlap in %d bytes; use separate memory, or the very same bytes"
                            .formatted(operation, shared));
        }
        new SegmentCast(source, from, target, to, rounding).run();
    }

    private static long count(String operation, String role, MemorySegment segment, DType dtype) {
        if (segment.byteSize() % dtype.byteSize() != 0) {
            throw new IllegalArgumentException(
                    "%s: the %s's %d bytes are not a whole number of %s values; slice it to a multiple of %d"
                            .formatted(operation, role, segment.byteSize(), dtype, dtype.byteSize()));
        }
        return segment.byteSize() / dtype.byteSize();
    }

    private static FloatFormat narrowFormat(String operation, DType dtype) {
        if (!dtype.isFloating() || dtype.byteSize() > Short.BYTES) {
            throw new IllegalArgumentException(
                    "%s: %s is not F16, BF16, F8_E4M3 or F8_E5M2; use convert".formatted(operation, dtype));
        }
        return FloatFormat.of(dtype);
    }

    private static void requireWidth(String operation, DType dtype, int width) {
        if (!dtype.isFloating() || dtype.byteSize() != width) {
            throw new IllegalArgumentException(
                    "%s: a short[] holds F16 or BF16 and a byte[] F8_E4M3 or F8_E5M2, but this is a %s[] with %s; use convert"
                            .formatted(operation, width == Byte.BYTES ? "byte" : "short", dtype));
        }
    }
}
