package dev.mezzo.kernels.internal.conv;

import static dev.mezzo.kernels.internal.conv.Lowering.TERM_BYTES;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;

import dev.mezzo.kernels.internal.matmul.GemmPacking;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Transpose;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.List;

/** The filters of one lowering as the micro-kernel reads them: for each group, panel and product, all terms. */
record FilterPanels(Lowering lowering, int panels, long productStep, long address) {
    /** The weights of each filter that are staged at once, to stay in the L1 cache. */
    private static final int STAGED = 288;

    /**
     * Packs contiguous weights, with a row for each filter, for several lowerings of the same channels. If they are
     * {@code transposed}, the filters and their channels change places.
     */
    static List<FilterPanels> pack(
            Convolution plan, Matrix weights, boolean transposed, List<Lowering> lowerings, Workspace shared) {
        int outputs = transposed ? plan.channels() : plan.outputs();
        int channels = transposed ? plan.outputs() : plan.channels();
        int panels = Math.ceilDiv(outputs, COLUMNS);
        List<FilterPanels> all = lowerings.stream()
                .map(lowering -> {
                    long step = (lowering.depth + 1L | 1) * TERM_BYTES;
                    return new FilterPanels(
                            lowering, panels, step, shared.take(plan.groups() * panels * lowering.products * step));
                })
                .toList();
        int taps = plan.taps();
        int together = channelsAtOnce(taps, channels);
        Workers.split(plan.groups() * panels, 4L * COLUMNS * channels * taps, (from, to, space) -> {
            int stagedFloats = together * taps * COLUMNS;
            long staged = space.floats(stagedFloats);
            for (long panel = from; panel < to; panel++) {
                Matrix group = weights.from(panel / panels * plan.outputs(), 0);
                long output = panel % panels * COLUMNS;
                int width = (int) Math.min(COLUMNS, outputs - output);
                Vectors.fill(staged, 0, width < COLUMNS ? stagedFloats : 0);
                for (int channel = 0; channel < channels; channel += together) {
                    int count = Math.min(together, channels - channel);
                    if (transposed) {
                        stageTransposed(group.from(channel, output * taps), count, taps, width, staged, space);
                    } else {
                        GemmPacking.packRows(
                                group.from(output, (long) channel * taps).transposed(),
                                count * taps,
                                width,
                                staged,
                                COLUMNS,
                                space);
                    }
                    for (FilterPanels each : all) {
                        each.lowering.packFilters(staged, taps, channel, count, each.panel(panel), each.productStep);
                    }
                }
                for (FilterPanels each : all) {
                    each.clearLastTerms(panel);
                }
            }
        });
        return all;
    }

    static int channelsAtOnce(int taps, int channels) {
        return Math.min(Math.max(STAGED / taps & -8, taps > STAGED ? 1 : 8), channels);
    }

    /** Turns [channel, filter, tap] into [channel, tap, filter]. Two transpositions of wide blocks beat one of narrow ones. */
    private static void stageTransposed(
            Matrix weights, int channels, int taps, int width, long staged, Workspace space) {
        if (taps == 1) {
            GemmPacking.packRows(weights, channels, width, staged, COLUMNS, space);
            return;
        }
        long mark = space.mark();
        int stride = Simd.roundUp(channels, LANES);
        long turned = space.floats((long) width * taps * stride);
        GemmPacking.packRows(weights.transposed(), width * taps, channels, turned, stride, space);
        for (long tap = 0; tap < taps; tap++) {
            Transpose.floats(
                    turned + 4 * tap * stride,
                    4L * taps * stride,
                    /* rows= */ width,
                    /* columns= */ channels,
                    staged + tap * TERM_BYTES,
                    (long) taps * TERM_BYTES);
        }
        space.rewind(mark);
    }

    /** An odd depth takes one more term, of zeros. */
    private void clearLastTerms(long panel) {
        for (int product = 0; product < lowering.products; product++) {
            Vectors.fill(panel(panel) + product * productStep + (long) lowering.depth * TERM_BYTES, 0, COLUMNS);
        }
    }

    long panelStep() {
        return lowering.products * productStep;
    }

    /** Panels are counted through all groups. */
    long panel(long index) {
        return address + index * panelStep();
    }
}
