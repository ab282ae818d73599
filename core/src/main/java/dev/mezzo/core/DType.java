package dev.mezzo.core;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** The type of a tensor's elements. */
public enum DType {
    /** IEEE 754 binary64, Java's {@code double}. */
    F64(8),
    /** IEEE 754 binary32, Java's {@code float}. */
    F32(4),
    /** IEEE 754 binary16: 5 exponent and 10 fraction bits, at most 65504. */
    F16(2),
    /** bfloat16: the range of {@link #F32} with 7 fraction bits. */
    BF16(2),
    /** The OCP "fn" format: 4 exponent and 3 fraction bits, at most 448, without infinities. */
    F8_E4M3(1),
    /** 5 exponent and 2 fraction bits, at most 57344. */
    F8_E5M2(1),
    /** Java's {@code long}. */
    I64(8),
    /** Java's {@code int}. */
    I32(4),
    /** Java's {@code short}. */
    I16(2),
    /** Java's {@code byte}. */
    I8(1),
    /** An unsigned byte. */
    U8(1),
    /** One byte, false when it is zero. */
    BOOL(1);

    private final int byteSize;

    DType(int byteSize) {
        this.byteSize = byteSize;
    }

    /** Returns the dtype that Mezzo or PyTorch calls {@code name}, in any letter case: "bf16", "torch.bfloat16". */
    public static DType parse(String name) {
        String bare = name.toLowerCase(Locale.ROOT).replaceFirst("^torch\\.", "");
        for (DType dtype : values()) {
            if (dtype.name().equalsIgnoreCase(bare) || dtype.otherNames().contains(bare)) {
                return dtype;
            }
        }
        throw new IllegalArgumentException("unknown dtype '%s'; use one of %s, or its PyTorch name"
                .formatted(name, Arrays.toString(values()).toLowerCase(Locale.ROOT)));
    }

    private List<String> otherNames() {
        return switch (this) {
            case F64 -> List.of("float64", "double", "fp64");
            case F32 -> List.of("float32", "float", "fp32");
            case F16 -> List.of("float16", "half", "fp16");
            case BF16 -> List.of("bfloat16");
            case F8_E4M3 -> List.of("float8_e4m3fn", "e4m3");
            case F8_E5M2 -> List.of("float8_e5m2", "e5m2");
            case I64 -> List.of("int64", "long");
            case I32 -> List.of("int32", "int");
            case I16 -> List.of("int16", "short");
            case I8 -> List.of("int8");
            case U8 -> List.of("uint8");
            case BOOL -> List.of();
        };
    }

    /** Returns the bytes that one element takes. */
    public int byteSize() {
        return byteSize;
    }

    /** Tells whether this is one of the six floating-point formats. */
    public boolean isFloating() {
        return compareTo(F8_E5M2) <= 0;
    }

    /** Tells whether this is one of the five integer types, which {@link #BOOL} is not. */
    public boolean isInteger() {
        return !isFloating() && this != BOOL;
    }
}
