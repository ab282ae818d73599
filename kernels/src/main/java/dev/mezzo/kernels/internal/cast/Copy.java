package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import java.lang.foreign.MemorySegment;

/** Copies and casts between operands of one shape, and moves their bytes to and from a caller's memory. */
public final class Copy {
    private Copy() {}

    public static void cast(Operand from, Operand to) {
        cast(from, to, Rounding.NEAREST_EVEN);
    }

    public static void cast(Operand from, Operand to, Rounding rounding) {
        if (from.stored() == to.stored() && from.dtype() == to.stored() && !rounding.saturates()) {
            Workers.splitTiles(to.count(), 1, (start, end, space) -> copy(from, to, start, end));
        } else {
            Workers.splitTiles(to.count(), 1, (start, end, space) -> convert(from, to, rounding, start, end, space));
        }
    }

    private static void copy(Operand from, Operand to, long start, long end) {
        int width = to.stored().byteSize();
        for (long index = start; index < end; ) {
            int n = to.runLength(index, from.runLength(index, (int) Math.min(1 << 20, end - index)));
            Raw.copy(from.address(index), from.step(), to.address(index), to.step(), width, n);
            index += n;
        }
    }

    private static void convert(Operand from, Operand to, Rounding rounding, long start, long end, Workspace space) {
        Domain domain = Domain.of(from.dtype());
        long tile = space.tile(domain);
        for (long index = start; index < end; index += TILE) {
            int n = (int) Math.min(TILE, end - index);
            long target = rounding.saturates() ? tile : to.target(domain, index, n, tile);
            to.write(domain, index, n, from.read(domain, index, n, target, space), rounding, space);
        }
    }

    /** Fills a contiguous operand from a segment, through the segment's own checks. */
    public static void fromSegment(MemorySegment from, Operand to) {
        MemorySegment.copy(
                from, 0, Raw.ALL, to.address(0), to.count() * to.stored().byteSize());
    }

    /** Writes a contiguous operand's bytes to a segment, through the segment's own checks. */
    public static void toSegment(Operand from, MemorySegment to) {
        MemorySegment.copy(
                Raw.ALL, from.address(0), to, 0, from.count() * from.stored().byteSize());
    }
}
