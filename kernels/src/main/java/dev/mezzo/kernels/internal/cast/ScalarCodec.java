package dev.mezzo.kernels.internal.cast;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.FloatFormat;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;

/** Every conversion, an element at a time: for lone values, and for the unusual roundings from f64 and i64. */
final class ScalarCodec {
    private ScalarCodec() {}

    static void widen(DType dtype, long from, Domain domain, long to, int n) {
        boolean floating = dtype.isFloating();
        for (int i = 0; i < n; i++) {
            switch (domain) {
                case FLOAT ->
                    Raw.setFloat(to, i, floating ? (float) real(dtype, from, i) : (float) whole(dtype, from, i));
                case DOUBLE -> Raw.setDouble(to, i, floating ? real(dtype, from, i) : (double) whole(dtype, from, i));
                default -> Raw.setLong(to, i, floating ? (long) real(dtype, from, i) : whole(dtype, from, i));
            }
        }
    }

    static void narrow(Domain domain, long from, DType dtype, long to, int n, Rounding rounding, long index) {
        for (int i = 0; i < n; i++) {
            long bits = switch (domain) {
                case FLOAT -> encode((double) Raw.getFloat(from, i), dtype, rounding, index + i);
                case DOUBLE -> encode(Raw.getDouble(from, i), dtype, rounding, index + i);
                default -> encode(Raw.getLong(from, i), dtype, rounding, index + i);
            };
            store(dtype, to, i, bits);
        }
    }

    static void store(DType dtype, long address, int i, long bits) {
        switch (dtype.byteSize()) {
            case 1 -> Raw.setByte(address, i, (byte) bits);
            case 2 -> Raw.setShort(address, i, (short) bits);
            case 4 -> Raw.setInt(address, i, (int) bits);
            default -> Raw.setLong(address, i, bits);
        }
    }

    private static double real(DType dtype, long address, int i) {
        return switch (dtype) {
            case F64 -> Raw.getDouble(address, i);
            case F32 -> Raw.getFloat(address, i);
            case F16 -> Float.float16ToFloat(Raw.getShort(address, i));
            case BF16 -> Float.intBitsToFloat(Raw.getShort(address, i) << 16);
            default -> FloatFormat.of(dtype).decode(Raw.getByte(address, i));
        };
    }

    private static long whole(DType dtype, long address, int i) {
        return switch (dtype) {
            case I64 -> Raw.getLong(address, i);
            case I32 -> Raw.getInt(address, i);
            case I16 -> Raw.getShort(address, i);
            case I8 -> Raw.getByte(address, i);
            case U8 -> Byte.toUnsignedInt(Raw.getByte(address, i));
            default -> Raw.getByte(address, i) == 0 ? 0 : 1;
        };
    }

    static long encode(double value, DType dtype, Rounding rounding, long index) {
        return switch (dtype) {
            case F64 ->
                Double.doubleToRawLongBits(
                        rounding.saturates() ? Math.clamp(value, -Double.MAX_VALUE, Double.MAX_VALUE) : value);
            case F32, F16, BF16, F8_E4M3, F8_E5M2 -> FloatFormat.of(dtype).encode(value, rounding, index);
            case I64 -> (long) value;
            case I32 -> (int) value;
            case I16 -> Math.clamp((long) value, Short.MIN_VALUE, Short.MAX_VALUE);
            case I8 -> Math.clamp((long) value, Byte.MIN_VALUE, Byte.MAX_VALUE);
            case U8 -> Math.clamp((long) value, 0, 255);
            case BOOL -> value == 0 ? 0 : 1;
        };
    }

    static long encode(long value, DType dtype, Rounding rounding, long index) {
        return switch (dtype) {
            case F64 -> Double.doubleToRawLongBits(FloatFormat.toDouble(value, rounding, index));
            case F32, F16, BF16, F8_E4M3, F8_E5M2 -> FloatFormat.of(dtype).encode(value, rounding, index);
            case I64, I32, I16, I8, U8 -> value;
            case BOOL -> value == 0 ? 0 : 1;
        };
    }
}
