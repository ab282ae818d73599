package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static jdk.incubator.vector.VectorOperators.GE;

import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Gemm;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;

/**
 * The matrix of the patches of one group's channels, for a band of output rows of one image or for several whole
 * images. It has a row for each weight of a filter, then a row of ones for the bias, and a column for each output.
 */
final class Patches {
    /** The floats of a matrix that stays in the L2 cache. */
    private static final int CACHED = 1 << 16;

    final Matrix matrix;

    private final Convolution plan;
    private final Planes planes;

    Patches(Convolution plan, int images, Workspace space) {
        this.plan = plan;
        this.planes = new Planes(plan.down(), plan.across(), (long) images * plan.channels(), space);
        // The slack after each row takes the overrun of whole vectors.
        int rowLength = Simd.roundUp(images * band(plan) * plan.across().outputs(), 16) + 16;
        this.matrix = Matrix.floats(space.floats((plan.weights() + 1L) * rowLength), rowLength);
        Vectors.fill(matrix.row(plan.weights()), 1, rowLength);
    }

    /** Returns the most output rows of an image that the matrix holds. */
    static int band(Convolution plan) {
        int most = Math.max(
                Math.max(Gemm.WIDTH, CACHED / (plan.weights() + 1))
                        / plan.across().outputs(),
                1);
        return Math.ceilDiv(plan.down().outputs(), Math.ceilDiv(plan.down().outputs(), most));
    }

    void clear() {
        planes.clear();
    }

    /** Takes in a group's channels of some images. */
    void read(Operand images, long first, int count, long group) {
        for (long plane = 0; plane < (long) count * plan.channels(); plane++) {
            planes.read(images, channel(first, group, plane), plane);
        }
    }

    void write(Operand images, long first, int count, long group) {
        for (long plane = 0; plane < (long) count * plan.channels(); plane++) {
            planes.write(images, channel(first, group, plane), plane);
        }
    }

    private long channel(long first, long group, long plane) {
        long image = Layout.quotient(plane, plan.channels());
        return ((first + image) * plan.groups() + group - image) * plan.channels() + plane;
    }

    /** Fills the matrix from so many images, for {@code rows} output rows of each from {@code first} on. */
    void unfold(int images, int first, int rows) {
        visit(images, first, rows, false);
    }

    /** Adds each element of the matrix to the pixel that {@link #unfold} would take it from. */
    void fold(int images, int first, int rows) {
        visit(images, first, rows, true);
    }

    private void visit(int images, int first, int rows, boolean folding) {
        int n = plan.across().outputs();
        long step = 4L * planes.width;
        for (int channel = 0; channel < plan.channels(); channel++) {
            for (int tap = 0; tap < planes.taps.length; tap++) {
                for (long image = 0; image < images; image++) {
                    long row = matrix.row((long) channel * planes.taps.length + tap) + 4 * image * rows * n;
                    long pixels = planes.plane(image * plan.channels() + channel) + planes.taps[tap] + first * step;
                    if (folding) {
                        addRows(pixels, step, row, rows, n);
                    } else {
                        copyRows(pixels, step, row, rows, n);
                    }
                }
            }
        }
    }

    private static void copyRows(long pixels, long step, long to, int rows, int n) {
        for (int y = 0, x = 0; y < rows; ) {
            store(to, y * n + x, load(pixels + y * step, x));
            x += LANES;
            if (x >= n) {
                x = 0;
                y++;
            }
        }
    }

    /** Adds {@code n} floats to each row, and leaves those after them as they are. */
    private static void addRows(long pixels, long step, long from, int rows, int n) {
        FloatVector lanes = FloatVector.zero(FLOATS).addIndex(1);
        for (int y = 0, x = 0; y < rows; ) {
            FloatVector added = load(from, y * n + x).blend(-0f, lanes.compare(GE, (float) (n - x)));
            store(pixels + y * step, x, load(pixels + y * step, x).add(added));
            x += LANES;
            if (x >= n) {
                x = 0;
                y++;
            }
        }
    }
}
