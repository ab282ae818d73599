package dev.mezzo.kernels.internal.conv;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Vectors;

/**
 * One thread's window on images [batch, height, width, channels], as f32 with the padding that a stencil needs. It
 * moves through the pixels in order. Images that are in that form already are read where they lie.
 */
final class PaddedPixels {
    /** The fewest floats that are taken in at once. */
    private static final int LEAST = 1 << 14;

    private static final int LONGEST_RUN = 1 << 20;

    final long pixelStep;
    final long rowStep;

    private final Operand images;
    private final Sweep down;
    private final Sweep across;
    private final int height;
    private final int width;
    private final long channels;
    private final long slack;
    private final Workspace space;

    private long buffer;
    private long capacity;

    /** The padded pixels that the buffer holds, counted through the whole batch. */
    private long from;

    private long to;

    /** Has room for {@code slack} bytes to be read after the window, beside the usual last vectors. */
    PaddedPixels(Operand images, Stencil stencil, long slack, Workspace space) {
        this.images = images;
        this.down = stencil.down();
        this.across = stencil.across();
        this.height = down.paddedSize();
        this.width = across.paddedSize();
        this.channels = images.size(3);
        this.pixelStep = 4 * channels;
        this.rowStep = width * pixelStep;
        this.slack = slack;
        this.space = space;
        if (slack == 0
                && height == down.size()
                && width == across.size()
                && images.layout().isContiguous()
                && LoadConversion.of(images.stored(), images.dtype()) == LoadConversion.F32) {
            buffer = images.address(0);
            to = images.count() / channels;
        }
    }

    /** Returns the padded pixel of the first term of a sum. */
    long pixel(long image, int y, int x) {
        return (image * height + down.place(y)) * width + across.place(x);
    }

    /** Returns the address of a pixel that is covered. */
    long address(long pixel) {
        return buffer + (pixel - from) * pixelStep;
    }

    /** Returns the bytes from a sum's first term to another. */
    long offset(int term) {
        return (long) (term / across.terms()) * down.spacing() * rowStep
                + (long) (term % across.terms()) * across.spacing() * pixelStep;
    }

    /** Makes all terms readable of the sums that start from one pixel to another. Earlier addresses may then be wrong. */
    void cover(long first, long last) {
        long end = last + (long) down.reach() * width + across.reach() + 1;
        if (first >= from && end <= to) {
            return;
        }
        // Windows overlap by the filter's reach, so each takes in more than it needs.
        from = first;
        to = Math.min(Math.max(end + 3 * (end - last), first + LEAST / channels), images.size(0) * height * width);
        if (to - from > capacity) {
            capacity = Math.max(to - from, capacity + capacity / 2);
            buffer = space.take(capacity * pixelStep + slack + 4L * COLUMNS);
        }
        long mark = space.mark();
        long start = ownPixelsBefore(from) * channels;
        long count = ownPixelsBefore(to) * channels - start;
        Operand source = images;
        if (images.liesAcross() && count > 0 && count <= LONGEST_RUN) {
            // Planes are quicker to transpose in long runs than a row at a time.
            source = Operand.scratch(space, DType.F32, count);
            images.readInto(FLOAT, start, (int) count, source.address(0), space);
        }
        for (long row = from / width; row * width < to; row++) {
            fillRow(source, source == images ? 0 : start, row, (int) Math.max(from - row * width, 0), (int)
                    Math.min(to - row * width, width));
        }
        space.rewind(mark);
    }

    /** Counts the images' own pixels before a padded one. */
    private long ownPixelsBefore(long pixel) {
        long y = pixel / width % height - down.paddingBefore();
        long x = y < 0 || y >= down.size() ? 0 : Math.clamp(pixel % width - across.paddingBefore(), 0, across.size());
        return (pixel / width / height * down.size() + Math.clamp(y, 0, down.size())) * across.size() + x;
    }

    /** The source lacks so many of the images' first elements. Whole vectors spill forward, so the parts are written in order. */
    private void fillRow(Operand source, long skipped, long row, int start, int end) {
        long image = Layout.quotient(row, height);
        long y = row - image * height - down.paddingBefore();
        int before = across.paddingBefore();
        int first = y < 0 || y >= down.size() ? end : Math.clamp(before, start, end);
        int last = Math.clamp(before + across.size(), first, end);
        clear(address(row * width + start), (first - start) * channels);
        long index = ((image * down.size() + y) * across.size() + first - before) * channels - skipped;
        long count = (last - first) * channels;
        for (long done = 0; done < count; done += LONGEST_RUN) {
            source.readInto(
                    FLOAT,
                    index + done,
                    (int) Math.min(LONGEST_RUN, count - done),
                    address(row * width + first) + 4 * done,
                    space);
        }
        clear(address(row * width + last), (end - last) * channels);
    }

    private static void clear(long address, long count) {
        for (long done = 0; done < count; done += LONGEST_RUN) {
            Vectors.fill(address + 4 * done, 0, (int) Math.min(LONGEST_RUN, count - done));
        }
    }
}
