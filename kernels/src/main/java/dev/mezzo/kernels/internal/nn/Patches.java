package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Gemm;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.nn.Convolution.Axis;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;

/**
 * One thread's padded f32 copy of some channels of an image, and the matrix of its patches for a band of output rows.
 * The matrix has a row for each weight of a filter, then a row of ones for the bias, and a column for each output.
 */
final class Patches {
    /** The floats of a matrix that stays in the L2 cache. */
    private static final int CACHED = 1 << 16;

    /** The most output rows that the matrix holds. */
    final int band;

    final Matrix matrix;

    private final Axis down;
    private final Axis across;
    private final long channels;
    private final Workspace space;
    private final long imageRow;
    private final long imagePlane;
    private final long image;
    private final long plane;

    Patches(Axis down, Axis across, long channels, Workspace space) {
        this.down = down;
        this.across = across;
        this.channels = channels;
        this.space = space;
        long weights = channels * down.kernel() * across.kernel();
        long columns = Math.max(Gemm.WIDTH, CACHED / (weights + 1));
        this.band = Math.clamp(columns / across.outputs(), 1, down.outputs());
        // The slack after each row takes the overrun of whole vectors.
        int rowLength = Simd.roundUp(band * across.outputs(), 16) + 16;
        this.matrix = Matrix.floats(space.floats((weights + 1) * rowLength), rowLength);
        this.imageRow = 4 * across.padded();
        this.imagePlane = imageRow * down.padded();
        this.image = space.take(channels * imagePlane);
        this.plane = space.floats(pixels());
        Vectors.fill(matrix.row(weights), 1, rowLength);
        clear();
    }

    private int pixels() {
        return down.size() * across.size();
    }

    void clear() {
        Raw.zero(image, channels * imagePlane);
    }

    /** Takes in the {@code index}th run of channels of the operand. */
    void read(Operand images, long index) {
        for (long channel = 0; channel < channels; channel++) {
            long values = images.read(FLOAT, (index * channels + channel) * pixels(), pixels(), plane, space);
            for (int y = 0; y < down.size(); y++) {
                Raw.copy(values + 4L * y * across.size(), unpadded(channel, y), 4L * across.size());
            }
        }
    }

    /** Rounds the image, without its padding, into the {@code index}th run of channels of the operand. */
    void write(Operand images, long index) {
        for (long channel = 0; channel < channels; channel++) {
            for (int y = 0; y < down.size(); y++) {
                Raw.copy(unpadded(channel, y), plane + 4L * y * across.size(), 4L * across.size());
            }
            images.write(FLOAT, (index * channels + channel) * pixels(), pixels(), plane, space);
        }
    }

    private long unpadded(long channel, int y) {
        return image + channel * imagePlane + (y + down.padding()) * imageRow + 4L * across.padding();
    }

    /** Fills the matrix from the image, for {@code rows} output rows from {@code first} on. */
    void unfold(int first, int rows) {
        visit(first, rows, false);
    }

    /** Adds each element of the matrix to the pixel that {@link #unfold} would take it from. */
    void fold(int first, int rows) {
        visit(first, rows, true);
    }

    private void visit(int first, int rows, boolean folding) {
        long row = 0;
        for (long channel = 0; channel < channels; channel++) {
            for (long i = 0; i < down.kernel(); i++) {
                long start =
                        image + channel * imagePlane + ((long) first * down.stride() + i * down.dilation()) * imageRow;
                for (long j = 0; j < across.kernel(); j++) {
                    long pixels = start + 4 * j * across.dilation();
                    if (folding) {
                        addRow(matrix.row(row++), pixels, rows);
                    } else {
                        fillRow(matrix.row(row++), pixels, rows);
                    }
                }
            }
        }
    }

    private void fillRow(long row, long pixels, int rows) {
        int n = across.outputs();
        int stride = across.stride();
        for (long y = 0; y < rows; y++) {
            long from = pixels + y * down.stride() * imageRow;
            long to = row + 4 * y * n;
            if (stride == 1) {
                Vectors.copy(to, from, n);
            } else {
                for (int x = 0; x < n; x++) {
                    Raw.setFloat(to, x, Raw.getFloat(from, x * stride));
                }
            }
        }
    }

    private void addRow(long row, long pixels, int rows) {
        int n = across.outputs();
        int stride = across.stride();
        for (long y = 0; y < rows; y++) {
            long to = pixels + y * down.stride() * imageRow;
            long from = row + 4 * y * n;
            if (stride == 1) {
                addExactly(to, from, n);
            } else {
                for (int x = 0; x < n; x++) {
                    Raw.setFloat(to, x * stride, Raw.getFloat(to, x * stride) + Raw.getFloat(from, x));
                }
            }
        }
    }

    /** Adds {@code n} floats, and leaves those after them as they are. */
    private static void addExactly(long to, long from, int n) {
        for (int i = 0; i < n; i += LANES) {
            store(to, i, load(to, i).add(load(from, i), FLOATS.indexInRange(i, n)));
        }
    }
}
