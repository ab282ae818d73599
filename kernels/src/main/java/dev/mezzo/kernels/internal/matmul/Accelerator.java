package dev.mezzo.kernels.internal.matmul;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.parallel.Workspace;
import java.util.List;

/** A native library's matrix product and convolution, found by {@link java.util.ServiceLoader}. Any number of threads may call it. */
public interface Accelerator {
    /**
     * Loads the library if need be, and returns its name and version.
     *
     * @throws IllegalStateException if it cannot load
     */
    String load();

    /** Tells whether the CPU multiplies this dtype in units that Java cannot reach. Loads nothing if it has none. */
    boolean hasUnitsFor(DType dtype);

    /** Tells whether the loaded library sums products of bytes in 32 bits, as VNNI does, and not by pairs in 16. */
    boolean hasByteDotProducts();

    /** Tells whether the loaded library can multiply this dtype at all. */
    boolean supports(DType dtype);

    /** Computes on the calling thread alone. Returns false, with nothing written, if it has no fast way. */
    boolean multiply(Product product, long a, long b, long bias, long c, Workspace space);

    /** As {@link #multiply}, for a convolution. Its {@link Pass} says what the two factors and the result are. */
    boolean convolve(Filtering filtering, long a, long b, long bias, long c, Workspace space);

    /** What a convolution works out. */
    enum Pass {
        /** The result, from the images and the filters. */
        FORWARD,
        /** The gradient of the images, from that of the result and the filters. */
        IMAGE_GRADIENT,
        /** The gradient of the filters, from the images and the gradient of the result. */
        FILTER_GRADIENT
    }

    /**
     * A convolution without its addresses. Images and results have the sizes [batch, channels, height, width], with the
     * channels innermost in memory. Filters are contiguous [groups, outputs, channels, height, width]. A bias is f32.
     */
    record Filtering(
            Pass pass,
            DType factors,
            DType written,
            boolean biased,
            List<Long> images,
            List<Long> filters,
            List<Long> result,
            List<Long> strides,
            List<Long> dilations,
            List<Long> padding) {}

    /** What is added to a product. A bias is one row of f32. */
    enum Addend {
        NONE,
        BIAS,
        RESULT
    }

    /** A matrix without its address. One stride is 1, the other leaves no overlap, and no size is under 2. */
    record Form(DType dtype, long rows, long columns, long rowStride, long columnStride) {
        /** Describes panels of 64 columns, in which each 32-bit word holds successive rows. The rows fill 16 words at a time. */
        public static Form ofPanels(DType dtype, long rows, long columns) {
            return new Form(dtype, rows, columns, 0, 0);
        }

        public boolean isPanels() {
            return rowStride == 0 && columnStride == 0;
        }
    }

    /** {@code c = a b + addend}, summed in f32. The factors have one dtype; C has that or f32, and is row-major. Or U8 times I8 gives I32. */
    record Product(Form a, Form b, Form c, Addend addend) {}
}
