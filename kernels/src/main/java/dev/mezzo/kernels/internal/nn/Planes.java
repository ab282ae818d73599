package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Rectangle;
import dev.mezzo.kernels.internal.nn.Convolution.Axis;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;

/**
 * One thread's padded f32 copies of some channels of images. Each is split into phases, which hold the pixels that lie
 * whole strides apart. So the pixels that one weight of a filter passes over are contiguous along each output row, and
 * those rows are {@link #width} floats apart.
 */
final class Planes {
    /** The zeros after the last plane, for loops that run over several vectors at once. */
    private static final int SLACK = 128;

    final int width;

    /** The floats of one phase. */
    final int phaseLength;

    /** For each weight of a channel, the bytes from the start of a plane to the first pixel under it. */
    final long[] taps;

    private final Axis down;
    private final Axis across;
    private final int rowPhases;
    private final int columnPhases;
    private final boolean[] used;
    private final long planeBytes;
    private final long count;
    private final long address;
    private final long tile;
    private final Workspace space;

    Planes(Axis down, Axis across, long count, Workspace space) {
        this.down = down;
        this.across = across;
        this.count = count;
        this.space = space;
        rowPhases = (int) Math.min(down.stride(), down.padded());
        columnPhases = (int) Math.min(across.stride(), across.padded());
        width = (int) Math.ceilDiv(across.padded(), columnPhases);
        phaseLength = width * (int) Math.ceilDiv(down.padded(), rowPhases);
        planeBytes = 4L * phaseLength * rowPhases * columnPhases;
        used = new boolean[rowPhases * columnPhases];
        taps = new long[down.kernel() * across.kernel()];
        for (int tap = 0; tap < taps.length; tap++) {
            int y = tap / across.kernel() * down.dilation();
            int x = tap % across.kernel() * across.dilation();
            taps[tap] = offset(y, x);
            used[y % rowPhases * columnPhases + x % columnPhases] = true;
        }
        address = space.take(count * planeBytes + 4 * SLACK);
        tile = space.floats(pixels());
        clear();
    }

    private long offset(int y, int x) {
        return 4
                * ((long) (y % rowPhases * columnPhases + x % columnPhases) * phaseLength
                        + (long) (y / rowPhases) * width
                        + x / columnPhases);
    }

    private int pixels() {
        return down.size() * across.size();
    }

    long plane(long index) {
        return address + index * planeBytes;
    }

    void clear() {
        Raw.zero(address, count * planeBytes + 4 * SLACK);
    }

    /** Takes in a channel, counted through the whole batch. */
    void read(Operand images, long channel, long plane) {
        move(images.read(FLOAT, channel * pixels(), pixels(), tile, space), plane, true);
    }

    /** Rounds a plane, without its padding, into a channel. */
    void write(Operand images, long channel, long plane) {
        long target = images.target(FLOAT, channel * pixels(), pixels(), tile);
        move(target, plane, false);
        images.write(FLOAT, channel * pixels(), pixels(), target, space);
    }

    private void move(long image, long plane, boolean reading) {
        for (int y = 0; y < Math.min(rowPhases, down.size()); y++) {
            for (int x = 0; x < Math.min(columnPhases, across.size()); x++) {
                int paddedY = y + down.padding();
                int paddedX = x + across.padding();
                Rectangle pixels = new Rectangle(
                        image + 4L * (y * across.size() + x), 4L * rowPhases * across.size(), 4L * columnPhases);
                Rectangle phase = new Rectangle(plane(plane) + offset(paddedY, paddedX), 4L * width, 4);
                int rows = Math.ceilDiv(down.size() - y, rowPhases);
                int columns = Math.ceilDiv(across.size() - x, columnPhases);
                if (!reading) {
                    phase.copyTo(pixels, rows, columns, 4, space);
                } else if (used[paddedY % rowPhases * columnPhases + paddedX % columnPhases]) {
                    pixels.copyTo(phase, rows, columns, 4, space);
                }
            }
        }
    }
}
