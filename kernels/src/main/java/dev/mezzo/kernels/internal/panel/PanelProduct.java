package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.MicroKernel;
import dev.mezzo.kernels.internal.matmul.Multiplier;
import dev.mezzo.kernels.internal.matmul.TallKernel;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import org.jspecify.annotations.Nullable;

/**
 * A product with a weight that does not learn. On the Java back end, a row of the result has the same bits whatever
 * rows are beside it, and whether the weight is packed or not.
 */
public final class PanelProduct {
    /** The bytes of input that one pass over the weight serves, unless that is fewer rows than {@link #LEAST_ROWS}. */
    private static final long INPUT_BYTES = 1 << 19;

    /** The rows over which reading and widening the weight is cheap. */
    private static final int LEAST_ROWS = 144;

    /** The panels that a single row reads in turns. */
    private static final int STREAMS = 4;

    /** The most results that wait in f32 to be rounded. */
    private static final int MOST_SUMS = 1 << 15;

    private final Matrix input;
    private final PanelWeight weight;
    private final @Nullable Operand bias;
    private final Matrix out;
    private final long outputs;

    private PanelProduct(Operand input, PanelWeight weight, @Nullable Operand bias, Operand out) {
        this.input = Matrix.of(input, 0);
        this.weight = weight;
        this.bias = bias;
        this.out = Matrix.of(out, 0);
        this.outputs = out.size(1);
    }

    /** Writes {@code input weightᵀ + bias} to a contiguous {@code out} of f32 or a half type. Nothing is empty. */
    public static void multiply(Operand input, PanelWeight weight, @Nullable Operand bias, Operand out) {
        Multiplier multiplier = Multiplier.of(input.dtype(), weight.code == null ? weight.dtype : input.dtype());
        if (!HalfPanels.multiply(multiplier, input, weight, bias, out)) {
            new PanelProduct(input, weight, bias, out).run(out.size(0));
        }
    }

    /** The threads share out the rows if those are many, so that each finds its own in its cache, and else the panels. */
    private void run(long rows) {
        long panels = Math.ceilDiv(outputs, WIDTH);
        int threads = Workers.threads();
        long most = Math.max(LEAST_ROWS, INPUT_BYTES / (4 * Math.max(weight.terms, MicroKernel.DEPTH)));
        boolean byRows = rows >= (long) threads * LEAST_ROWS * 2 / 3;
        long passes = byRows ? Math.ceilDiv(rows, most * threads) * threads : Math.ceilDiv(rows, most);
        int height = Simd.roundUp((int) Math.ceilDiv(rows, passes), TallKernel.ROWS);
        long cost = Math.ceilDiv(Math.min(rows, height), 4) * WIDTH * weight.terms / 4;
        Workers.Task overRows = (from, to, space) -> {
            long mark = space.mark();
            for (long row = from * height; row < Math.min(to * height, rows); row += height) {
                long first = row;
                int count = (int) Math.min(height, rows - row);
                InputRows prepared = weight.isNibbles()
                        ? new NibbleRows(input.from(row, 0), count, weight, space)
                        : new FloatRows(input.from(row, 0), count, weight.terms, space);
                Workers.Task overPanels = (start, end, own) -> multiply(prepared, first, count, start, end, own);
                if (byRows || threads == 1) {
                    overPanels.run(0, panels, space);
                } else {
                    // A single row gets one piece for each thread, which keeps its streams long.
                    long pieces = count == 1 ? Math.min(panels, Math.max(threads, panels / 64)) : panels;
                    Workers.split(
                            pieces,
                            cost * panels / pieces,
                            (start, end, own) -> overPanels.run(start * panels / pieces, end * panels / pieces, own));
                }
                space.rewind(mark);
            }
        };
        Workers.split(Math.ceilDiv(rows, height), byRows ? cost * panels : 0, overRows);
    }

    private void multiply(InputRows prepared, long row, int rows, long firstPanel, long endPanel, Workspace space) {
        int group =
                (int) Math.min(endPanel - firstPanel, Math.clamp(MOST_SUMS / (rows * WIDTH), 1, rows == 1 ? 64 : 32));
        long biasTile = space.floats((long) group * WIDTH);
        long zeros = space.floats((long) group * WIDTH);
        Vectors.fill(zeros, 0, group * WIDTH);
        Matrix scratch = Matrix.floats(space.floats(((long) group * WIDTH + 16) * rows), (long) group * WIDTH + 16);
        long mark = space.mark();
        for (long first = firstPanel; first < endPanel; first += group) {
            long column = first * WIDTH;
            int count = (int) Math.min(Math.min(first + group, endPanel) * WIDTH, outputs) - (int) column;
            Matrix target = out.from(row, column);
            Matrix sums = out.stored() == DType.F32 && count % WIDTH == 0 ? target : scratch;
            if (bias != null) {
                Vectors.fill(biasTile + 4L * (count & -WIDTH), 0, count % WIDTH == 0 ? 0 : WIDTH);
                bias.readInto(Domain.FLOAT, column, count, biasTile, space);
            }
            int streamed = rows == 1 ? weight.streamable(first, Math.ceilDiv(count, WIDTH)) : 0;
            weight.prefetchScales(first, streamed, space);
            for (int i = 0, stride = Math.ceilDiv(streamed, STREAMS); i < stride; i++) {
                long offset = (long) i * PanelWeight.ROW_BYTES;
                long addend = bias == null || weight.scalesOutputs() ? zeros : biasTile;
                prepared.multiplyRow(
                        weight,
                        first + i,
                        stride,
                        Math.ceilDiv(streamed - i, stride),
                        addend + offset,
                        sums.address() + offset,
                        space);
            }
            for (int done = 0; done < count; done += WIDTH) {
                long panel = first + done / WIDTH;
                long addend = (bias == null ? zeros : biasTile) + 4L * done;
                long to = sums.address() + 4L * done;
                if (done >= streamed * WIDTH) {
                    prepared.multiply(
                            weight, panel, weight.scalesOutputs() ? zeros : addend, to, sums.rowStep(), space);
                }
                if (weight.scalesOutputs()) {
                    scaleRows(to, sums.rowStep(), rows, weight.outputScales(panel, space), addend);
                    space.rewind(mark);
                }
            }
            for (int i = 0; i < rows && sums.address() == scratch.address(); i++) {
                target.write(i, count, sums.row(i), space);
            }
        }
    }

    private static void scaleRows(long sums, long step, int rows, long scales, long addend) {
        for (int i = 0; i < rows * WIDTH; i += Simd.LANES) {
            long row = sums + (i >>> 6) * step;
            int column = i & (WIDTH - 1);
            Simd.store(row, column, Simd.load(row, column).fma(Simd.load(scales, column), Simd.load(addend, column)));
        }
    }
}
