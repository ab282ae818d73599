package dev.mezzo.kernels.internal.simd;

import dev.mezzo.core.DType;

/** The types that kernels compute in. Every other dtype is storage, converted a tile at a time. */
public enum Domain {
    FLOAT(DType.F32),
    DOUBLE(DType.F64),
    LONG(DType.I64),

    /** For logic alone. Any byte but zero is true. */
    BOOL(DType.BOOL);

    public final DType dtype;
    public final int width;

    Domain(DType dtype) {
        this.dtype = dtype;
        this.width = dtype.byteSize();
    }

    /** Returns the domain that holds every value of {@code dtype}. */
    public static Domain of(DType dtype) {
        return !dtype.isFloating() ? LONG : dtype == DType.F64 ? DOUBLE : FLOAT;
    }
}
