package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;

/**
 * Reads and sums at positions that come from a tensor of contiguous i64. Each position is checked as it is read, so
 * that not even another thread writing to it can lead outside the storage.
 */
public final class Indexing {
    private Indexing() {}

    public static long checked(String operation, long index, long size) {
        if (index < 0 || index >= size) {
            throw new IndexOutOfBoundsException("%s: index %d is out of range for size %d; use indices from 0 to %d"
                    .formatted(operation, index, size, size - 1));
        }
        return index;
    }

    private static long position(String operation, Operand indices, long index, long size) {
        return checked(operation, Raw.getLong(indices.address(index), 0), size);
    }

    /** Copies slices of {@code inner} elements from [outer, size, inner] to [outer, indices, inner]. */
    public static void select(String operation, Operand in, long size, long inner, Operand indices, Operand out) {
        long count = indices.count();
        // With nothing to copy, the loop below would let a wrong index pass.
        for (long i = 0; i < count && out.count() == 0; i++) {
            position(operation, indices, i, size);
        }
        Workers.split(out.count() / Math.max(inner, 1), inner + 8, (from, to, space) -> {
            for (long slice = from; slice < to; slice++) {
                long source = (slice / count * size + position(operation, indices, slice % count, size)) * inner;
                for (long done = 0; done < inner; done += TILE) {
                    in.gather(source + done, (int) Math.min(TILE, inner - done), out.address(slice * inner + done));
                }
            }
        });
    }

    /** Adds the slices of [outer, indices, inner], in order, to contiguous sums of shape [outer, size, inner]. */
    public static void addSlices(String operation, Operand in, long size, long inner, Operand indices, Operand sums) {
        Domain domain = Domain.of(sums.dtype());
        long count = indices.count();
        long strips = Math.ceilDiv(inner, TILE);
        long outer = in.count() / Math.max(count * inner, 1);
        Workers.split(outer * strips, count * Math.min(inner, TILE), (from, to, space) -> {
            long tile = space.tile(domain);
            long result = space.tile(domain);
            for (long item = from; item < to; item++) {
                long column = item % strips * TILE;
                int n = (int) Math.min(TILE, inner - column);
                for (long i = 0; i < count; i++) {
                    long index = (item / strips * size + position(operation, indices, i, size)) * inner + column;
                    long values = in.read(domain, (item / strips * count + i) * inner + column, n, tile, space);
                    long target = sums.target(domain, index, n, result);
                    Formula.ADD.apply(domain, target, sums.address(index), values, values, 0, n);
                    sums.write(domain, index, n, target, space);
                }
            }
        });
    }

    /** Along the last dimension, copies {@code in[.., indices[.., j]]} to {@code out[.., j]}. */
    public static void gather(String operation, Operand in, Operand indices, Operand out) {
        long size = in.size(-1);
        long count = out.size(-1);
        int width = out.stored().byteSize();
        Workers.split(out.count(), 16, (from, to, space) -> {
            for (long i = from; i < to; i++) {
                long source = i / count * size + position(operation, indices, i, size);
                Raw.copy(in.address(source), width, out.address(i), width, width, 1);
            }
        });
    }

    /** Along the last dimension, adds {@code in[.., j]} to {@code sums[.., indices[.., j]]}, in order. */
    public static void scatterAdd(String operation, Operand in, Operand indices, Operand sums) {
        Domain domain = Domain.of(sums.dtype());
        long size = sums.size(-1);
        long count = in.size(-1);
        Workers.split(in.count() / Math.max(count, 1), 16 * count, (from, to, space) -> {
            long tile = space.tile(domain);
            for (long first = from * count; first < to * count; first += TILE) {
                int n = (int) Math.min(TILE, to * count - first);
                long values = in.read(domain, first, n, tile, space);
                for (int i = 0; i < n; i++) {
                    long sum = sums.address((first + i) / count * size + position(operation, indices, first + i, size));
                    switch (domain) {
                        case FLOAT -> Raw.setFloat(sum, 0, Raw.getFloat(sum, 0) + Raw.getFloat(values, i));
                        case DOUBLE -> Raw.setDouble(sum, 0, Raw.getDouble(sum, 0) + Raw.getDouble(values, i));
                        case LONG -> Raw.setLong(sum, 0, Raw.getLong(sum, 0) + Raw.getLong(values, i));
                    }
                }
            }
        });
    }
}
