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
            Traversal.run(
                    new Operand[] {to, from},
                    1,
                    (both, start, end, tile, space) -> copy(both[1], both[0], start, end, tile, space));
        } else if (rounding.mode() == Rounding.Mode.STOCHASTIC) {
            // The random bits go by each element's row-major index.
            Workers.splitTiles(
                    to.count(), 1, (start, end, space) -> convert(from, to, rounding, start, end, TILE, space));
        } else {
            Traversal.run(
                    new Operand[] {to, from},
                    1,
                    (both, start, end, tile, space) -> convert(both[1], both[0], rounding, start, end, tile, space));
        }
    }

    private static void copy(Operand from, Operand to, long start, long end, int tile, Workspace space) {
        int most = to.layout().isContiguous() || from.layout().isContiguous() ? 64 * tile : tile;
        long staged = space.take((long) tile * to.stored().byteSize());
        for (long index = start; index < end; index += most) {
            int n = (int) Math.min(most, end - index);
            if (to.isOneRun(index, n)) {
                from.gather(index, n, to.address(index), space);
            } else if (from.isOneRun(index, n)) {
                to.scatter(index, n, from.address(index), space);
            } else {
                from.gather(index, n, staged, space);
                to.scatter(index, n, staged, space);
            }
        }
    }

    private static void convert(
            Operand from, Operand to, Rounding rounding, long start, long end, int tile, Workspace space) {
        Domain domain = Codec.between(from.dtype(), to.stored(), rounding);
        long values = space.take((long) tile * domain.width);
        for (long index = start; index < end; index += tile) {
            int n = (int) Math.min(tile, end - index);
            long target = rounding.saturates() ? values : to.target(domain, index, n, values);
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
