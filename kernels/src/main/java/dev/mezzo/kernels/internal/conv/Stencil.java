package dev.mezzo.kernels.internal.conv;

import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.cast.Codec;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Runs;

/** The sweeps along both axes, with a filter of some width. A convolution is one stencil, and its gradient one for each phase of the stride. */
record Stencil(Sweep down, Sweep across, int filterWidth) {
    int terms() {
        return down.terms() * across.terms();
    }

    /** Returns the place of a term's weight among those of one channel of a filter. */
    int tap(int term) {
        return down.tap(term / across.terms()) * filterWidth + across.tap(term % across.terms());
    }

    Stencil filledUp(int rows, int columns) {
        return new Stencil(down.filledUp(rows), across.filledUp(columns), filterWidth);
    }

    /** Returns the stencil that reads an image of this one's sums, a pixel at a time. */
    Stencil overSums() {
        return new Stencil(Sweep.over(down.count()), Sweep.over(across.count()), 1);
    }

    /** Rounds some neighbouring sums of a row into a contiguous target [batch, height, width, channels], from a channel on. */
    void write(
            long sums,
            long sumsStep,
            int count,
            int channels,
            Operand target,
            long image,
            int y,
            int x,
            long channel,
            Workspace space) {
        long pixel = (image * target.size(1) + down.first() + (long) y * down.step()) * target.size(2)
                + across.first()
                + (long) x * across.step();
        long to = target.address(pixel * target.size(3) + channel);
        int width = target.stored().byteSize();
        long toStep = across.step() * target.size(3) * width;
        int rowLength = (int) (sumsStep / 4);
        if (width == 4) {
            Runs.copy(sums, sumsStep, to, toStep, count, 4 * channels);
        } else if (rowLength == channels && toStep == (long) channels * width) {
            Codec.narrow(Domain.FLOAT, sums, target.stored(), to, count * channels, Rounding.NEAREST_EVEN, 0, space);
        } else {
            long mark = space.mark();
            long narrow = space.take((long) count * rowLength * width);
            Codec.narrow(
                    Domain.FLOAT, sums, target.stored(), narrow, count * rowLength, Rounding.NEAREST_EVEN, 0, space);
            Runs.copy(narrow, (long) rowLength * width, to, toStep, count, channels * width);
            space.rewind(mark);
        }
    }
}
