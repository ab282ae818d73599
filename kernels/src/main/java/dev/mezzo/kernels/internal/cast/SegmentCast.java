package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import java.lang.foreign.MemorySegment;

/**
 * A cast between a caller's segments of equally many elements. They can move, be closed or end without slack, so the
 * codecs never see their addresses: each tile is copied in and out through the segments' own checks.
 */
public record SegmentCast(MemorySegment source, DType from, MemorySegment target, DType to, Rounding rounding) {
    /** Never started: it stands for any thread but the caller. */
    private static final Thread STRANGER =
            Thread.ofPlatform().inheritInheritableThreadLocals(false).unstarted(() -> {});

    public void run() {
        long count = source.byteSize() / from.byteSize();
        if (from == to && !rounding.saturates()) {
            target.copyFrom(source);
        } else if (source.isAccessibleBy(STRANGER) && target.isAccessibleBy(STRANGER)) {
            Workers.splitTiles(count, 1, this::convert);
        } else {
            try (Workspace space = Workspace.borrow()) {
                convert(0, count, space);
            }
        }
    }

    private void convert(long start, long end, Workspace space) {
        Domain domain = Codec.between(from, to, rounding);
        long in = space.take((long) TILE * from.byteSize());
        long tile = space.tile(domain);
        long out = space.take((long) TILE * to.byteSize());
        for (long index = start; index < end; index += TILE) {
            int n = (int) Math.min(TILE, end - index);
            MemorySegment.copy(source, index * from.byteSize(), Raw.ALL, in, (long) n * from.byteSize());
            long values = Codec.view(from, from, in, domain, tile, n, space);
            if (to != domain.dtype || rounding.saturates()) {
                Codec.narrow(domain, values, to, out, n, rounding, index, space);
                values = out;
            }
            MemorySegment.copy(Raw.ALL, values, target, index * to.byteSize(), (long) n * to.byteSize());
        }
    }
}
