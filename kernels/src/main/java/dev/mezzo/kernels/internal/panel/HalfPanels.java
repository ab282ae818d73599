package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.DEPTH;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.cast.Code;
import dev.mezzo.kernels.internal.cast.Codec;
import dev.mezzo.kernels.internal.cast.IntCodec;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.Multiplier;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.concurrent.atomic.AtomicBoolean;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;
import org.jspecify.annotations.Nullable;

/** Hands a product in a half type to the accelerator, whose own layout for a weight is that of a panel. */
final class HalfPanels {
    private static final int MOST_ROWS = 2048;

    /** The bytes of weight in one call. */
    private static final long CHUNK_BYTES = 3 << 19;

    private HalfPanels() {}

    /** Returns false if the product is one for Java, which then writes all of {@code out}. */
    static boolean multiply(
            Multiplier multiplier, Operand input, PanelWeight weight, @Nullable Operand bias, Operand out) {
        long rows = out.size(0);
        long outputs = out.size(1);
        DType half = multiplier.precision();
        if (half == DType.F32 || weight.code == Code.INT4 || !multiplier.offloads(rows, outputs, weight.terms)) {
            return false;
        }
        long depth = Math.ceilDiv(weight.terms, Multiplier.AMX_ROW) * Multiplier.AMX_ROW;
        long panelBytes = 2 * depth * WIDTH;
        long panels = Math.ceilDiv(outputs, WIDTH);
        int threads = Workers.threads();
        long down = Math.max(Math.ceilDiv(rows, MOST_ROWS), Math.min(threads, rows / 128));
        long chunks = Math.ceilDiv(panels * panelBytes, CHUNK_BYTES);
        long group = Math.ceilDiv(panels, down < threads ? Math.ceilDiv(chunks, threads) * threads : chunks);
        long across = Math.ceilDiv(panels, group);
        long height = Multiplier.coarse(Math.ceilDiv(rows, down));
        AtomicBoolean done = new AtomicBoolean(true);
        Workers.split(Math.ceilDiv(rows, height) * across, height * group * depth, (from, to, space) -> {
            long mark = space.mark();
            for (long tile = from; tile < to && done.get(); tile++) {
                long row = tile / across * height;
                long first = tile % across * group;
                long end = Math.min(first + group, panels);
                int columns = (int) (Math.min(end * WIDTH, outputs) - first * WIDTH);
                long right = weight.isPackedAs(half, end, depth)
                        ? weight.words.address() + first * panelBytes
                        : rounded(weight, first, end, half, panelBytes, space);
                Matrix addend = bias == null
                        ? null
                        : Matrix.floats(
                                bias.read(Domain.FLOAT, first * WIDTH, columns, space.floats(columns), space), 0);
                if (!multiplier.multiplyByPanels(
                        Matrix.of(input, 0).from(row, 0),
                        right,
                        addend,
                        Matrix.of(out, 0).from(row, first * WIDTH),
                        (int) Math.min(height, rows - row),
                        columns,
                        weight.terms,
                        space)) {
                    done.set(false);
                }
                space.rewind(mark);
            }
        });
        return done.get();
    }

    /** Returns panels of a half type in scratch memory, filled up with zeros. */
    private static long rounded(
            PanelWeight weight, long first, long end, DType half, long panelBytes, Workspace space) {
        long all = space.take((end - first) * panelBytes);
        long halves = space.take(2L * DEPTH * WIDTH);
        long mark = space.mark();
        for (long panel = first; panel < end; panel++) {
            for (long start = 0; start < weight.terms; start += DEPTH) {
                int depth = (int) Math.min(DEPTH, weight.terms - start);
                int padded = Simd.roundUp(depth, Multiplier.AMX_ROW);
                long values = weight.block(panel, start, depth, space).floats();
                if (weight.scalesOutputs()) {
                    long scales = weight.outputScales(panel, space);
                    for (long p = 0; p < depth; p++) {
                        Vectors.mul(values + p * 4 * WIDTH, values + p * 4 * WIDTH, scales, WIDTH);
                    }
                }
                Codec.narrow(Domain.FLOAT, values, half, halves, depth * WIDTH, Rounding.NEAREST_EVEN, 0, space);
                Vectors.fill(halves + 2L * depth * WIDTH, 0, (padded - depth) * WIDTH / 2);
                pair(halves, all + (panel - first) * panelBytes + 2 * start * WIDTH, padded / 2 * WIDTH);
                space.rewind(mark);
            }
        }
        return all;
    }

    private static void pair(long halves, long to, int words) {
        for (int i = 0; i < words; i += LANES) {
            int even = i + (i & -WIDTH);
            IntVector odd = IntCodec.loadShorts(halves, even + WIDTH).lanewise(VectorOperators.LSHL, 16);
            Simd.storeBits(to, i, IntCodec.loadShorts(halves, even).and(0xFFFF).or(odd));
        }
    }
}
