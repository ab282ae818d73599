package dev.mezzo.kernels.internal.matmul;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.parallel.Workspace;

/** A native library's matrix product, found by {@link java.util.ServiceLoader}. Any number of threads may call it. */
public interface Accelerator {
    /**
     * Loads the library if need be, and returns its name and version.
     *
     * @throws IllegalStateException if it cannot load
     */
    String load();

    /** Tells whether the CPU multiplies this dtype in units that Java cannot reach. Loads nothing if it has none. */
    boolean hasUnitsFor(DType dtype);

    /** Tells whether the loaded library can multiply this dtype at all. */
    boolean supports(DType dtype);

    /** Computes on the calling thread alone. Returns false, with nothing written, if it has no fast way. */
    boolean multiply(Product product, long a, long b, long bias, long c, Workspace space);

    /** What is added to a product. A bias is one row of f32. */
    enum Addend {
        NONE,
        BIAS,
        RESULT
    }

    /** A matrix without its address. One stride is 1, the other leaves no overlap, and no size is under 2. */
    record Form(DType dtype, long rows, long columns, long rowStride, long columnStride) {}

    /** {@code c = a b + addend}, summed in f32. The factors have one dtype; C has that or f32, and is row-major. */
    record Product(Form a, Form b, Form c, Addend addend) {}
}
