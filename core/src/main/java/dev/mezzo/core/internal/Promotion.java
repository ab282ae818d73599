package dev.mezzo.core.internal;

import dev.mezzo.core.DType;

/** PyTorch's rules for the dtype in which two others meet. */
public final class Promotion {
    private Promotion() {}

    /** Returns the narrowest dtype that holds both, of the higher category: floating, integer or boolean. */
    public static DType of(DType a, DType b) {
        if (a == b) {
            return a;
        }
        if (category(a) != category(b)) {
            return category(a) > category(b) ? a : b;
        }
        if (a.byteSize() != b.byteSize()) {
            return a.byteSize() > b.byteSize() ? a : b;
        }
        return a.isFloating() ? DType.F32 : DType.I16;
    }

    /** As {@link #of}, where {@code weak} is a scalar's dtype and counts only if its category is higher. */
    public static DType withWeak(DType strong, DType weak) {
        return category(weak) > category(strong) ? weak : strong;
    }

    public static int category(DType dtype) {
        return dtype.isFloating() ? 2 : dtype.isInteger() ? 1 : 0;
    }

    public static boolean isHalf(DType dtype) {
        return dtype == DType.F16 || dtype == DType.BF16;
    }

    public static boolean isFloat8(DType dtype) {
        return dtype == DType.F8_E4M3 || dtype == DType.F8_E5M2;
    }

    /** Returns the dtype in which values of {@code dtype} are added up. */
    public static DType accumulator(DType dtype) {
        return !dtype.isFloating() ? DType.I64 : dtype == DType.F64 ? DType.F64 : DType.F32;
    }
}
