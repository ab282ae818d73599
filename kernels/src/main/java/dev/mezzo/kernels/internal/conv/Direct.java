package dev.mezzo.kernels.internal.conv;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.A_STEP;

import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Runs;
import java.util.List;

/** One product, with a row for each pixel. The pixels under the filter go straight into the strips of the micro-kernel. */
final class Direct extends Lowering {
    Direct(Stencil stencil, int channels) {
        super(stencil, channels, 1, 1, stencil.terms() * channels);
    }

    @Override
    int tilesAtOnce(int outputs) {
        return (long) depth * outputs > 1 << 16 ? BLOCK : BLOCK / 2;
    }

    @Override
    int biasedProduct() {
        return 0;
    }

    @Override
    void packTiles(PaddedPixels pixels, List<Run> runs, long channel, int firstTerm, int terms, long to) {
        Sweep across = stencil.across();
        // The taps of a row are one piece of memory, unless a gap or another group lies between them.
        int piece = across.spacing() * pixels.pixelStep == 4L * channels ? across.terms() * channels : channels;
        for (int term = firstTerm; term < firstTerm + terms; ) {
            int count = Math.min(piece - term % piece, firstTerm + terms - term);
            long offset = pixels.offset(term / channels) + 4L * (term % channels);
            for (Run run : runs) {
                LoadConversion.copyRows(
                        LoadConversion.F32,
                        address(pixels, run, channel) + offset,
                        across.stride() * pixels.pixelStep,
                        run.count(),
                        count,
                        to + (long) run.index() * A_STEP + 4L * (term - firstTerm),
                        A_STEP);
            }
            term += count;
        }
    }

    @Override
    void packFilters(long staged, int taps, int firstChannel, int count, long to, long productStep) {
        for (int term = 0; term < stencil.terms(); term++) {
            Runs.copy(
                    staged + (long) stencil.tap(term) * TERM_BYTES,
                    (long) taps * TERM_BYTES,
                    to + ((long) term * channels + firstChannel) * TERM_BYTES,
                    TERM_BYTES,
                    count,
                    TERM_BYTES);
        }
    }

    @Override
    void unpackFilters(Matrix sums, long productStep, int firstChannel, int count, long staged) {
        for (int term = 0; term < stencil.terms(); term++) {
            Runs.copy(
                    sums.row((long) term * channels + firstChannel),
                    sums.rowStep(),
                    staged + (long) term * TERM_BYTES,
                    (long) stencil.terms() * TERM_BYTES,
                    count,
                    TERM_BYTES);
        }
    }

    @Override
    boolean write(
            Matrix sums, long productStep, List<Run> runs, int outputs, Operand target, long channel, Workspace space) {
        for (Run run : runs) {
            stencil.write(
                    sums.row(run.index()),
                    sums.rowStep(),
                    run.count(),
                    outputs,
                    target,
                    run.image(),
                    run.y(),
                    run.x(),
                    channel,
                    space);
        }
        return true;
    }

    @Override
    void packGradients(PaddedPixels gradients, Run run, long channel, long to) {
        Runs.copy(
                address(gradients, run, channel),
                gradients.pixelStep,
                to + (long) run.index() * TERM_BYTES,
                TERM_BYTES,
                run.count(),
                TERM_BYTES);
    }
}
