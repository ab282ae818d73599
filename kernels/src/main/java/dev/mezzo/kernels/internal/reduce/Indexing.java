package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.LONGS;
import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadLongs;
import static dev.mezzo.kernels.internal.simd.Simd.storeLongs;
import static jdk.incubator.vector.VectorOperators.LT;

import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import jdk.incubator.vector.LongVector;

/**
 * Reads and sums at positions that come from a tensor of i64. Each position is checked as it is read, so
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

    /** Copies slices of {@code inner} elements from [outer, size, inner] to [outer, indices, inner]. The indices are contiguous. */
    public static void select(String operation, Operand in, long size, long inner, Operand indices, Operand out) {
        long count = indices.count();
        // With nothing to copy, the loop below would let a wrong index pass.
        for (long i = 0; i < count && out.count() == 0; i++) {
            position(operation, indices, i, size);
        }
        Workers.split(out.count() / Math.max(inner, 1), inner + 8, (from, to, space) -> {
            for (long slice = from; slice < to; slice++) {
                long outer = Layout.quotient(slice, count);
                long source = (outer * size + position(operation, indices, slice - outer * count, size)) * inner;
                for (long done = 0; done < inner; done += Raw.MAX_INDEX) {
                    in.gather(
                            source + done,
                            (int) Math.min(Raw.MAX_INDEX, inner - done),
                            out.address(slice * inner + done),
                            space);
                }
            }
        });
    }

    /** The same for slices of one element, from contiguous rows. Every row takes the same places, which are checked once. */
    public static void pick(String operation, Operand in, long size, Operand indices, Operand out) {
        long count = indices.count();
        long rows = out.count() / count;
        int width = out.stored().byteSize();
        Workers.split(Math.ceilDiv(count, TILE) * rows, Math.min(count, TILE), (from, to, space) -> {
            long offsets = space.tile(Domain.LONG);
            for (long item = from; item < to; ) {
                long first = item / rows * TILE;
                int n = (int) Math.min(TILE, count - first);
                for (int i = 0; i < n; i++) {
                    Raw.setLong(offsets, i, position(operation, indices, first + i, size) * width);
                }
                for (long row = item % rows; row < rows && item < to; row++, item++) {
                    Runs.collect(in.address(row * size), offsets, out.address(row * count + first), width, n);
                }
            }
        });
    }

    /**
     * Writes to contiguous i64 where each slice comes from after writes at some contiguous positions. The old slices
     * count first and the written ones after them, and the last write wins.
     */
    public static void lastWrites(String operation, Operand positions, Operand sources) {
        long size = sources.count();
        long first = sources.address(0);
        for (long slice = 0; slice < size; slice++) {
            Raw.setLong(first + 8 * slice, 0, slice);
        }
        for (long i = 0; i < positions.count(); i++) {
            Raw.setLong(first + 8 * position(operation, positions, i, size), 0, size + i);
        }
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

    /**
     * Copies to each element of a contiguous {@code out} the one of {@code in} that has its coordinates, except that
     * the index there gives the one along {@code dim}.
     */
    public static void gather(String operation, Operand in, int dim, Operand indices, Operand out) {
        Places places = new Places(operation, in, dim, indices);
        int width = out.stored().byteSize();
        Workers.splitTiles(out.count(), 4, (from, to, space) -> {
            long addresses = space.tile(Domain.LONG);
            for (long index = from; index < to; index += TILE) {
                int n = (int) Math.min(TILE, to - index);
                places.find(index, n, addresses, space);
                Runs.collect(0, addresses, out.address(index), width, n);
            }
        });
    }

    /** Adds each element of {@code in}, in order, to the sum that {@link #gather} would take it from. */
    public static void scatterAdd(String operation, Operand in, int dim, Operand indices, Operand sums) {
        Places places = new Places(operation, sums, dim, indices);
        Domain domain = Domain.of(sums.dtype());
        long slab = Math.max(Shapes.product(in.shape(), dim, in.shape().rank()), 1);
        Workers.split(in.count() / slab, 4 * slab, (from, to, space) -> {
            long addresses = space.tile(Domain.LONG);
            long tile = space.tile(domain);
            for (long index = from * slab; index < to * slab; index += TILE) {
                int n = (int) Math.min(TILE, to * slab - index);
                places.find(index, n, addresses, space);
                addAt(domain, addresses, in.read(domain, index, n, tile, space), n);
            }
        });
    }

    private static void addAt(Domain domain, long addresses, long values, int n) {
        for (int i = 0; i < n; i++) {
            long sum = Raw.getLong(addresses, i);
            if (domain == Domain.FLOAT) {
                Raw.setFloat(sum, 0, Raw.getFloat(sum, 0) + Raw.getFloat(values, i));
            } else if (domain == Domain.DOUBLE) {
                Raw.setDouble(sum, 0, Raw.getDouble(sum, 0) + Raw.getDouble(values, i));
            } else {
                Raw.setLong(sum, 0, Raw.getLong(sum, 0) + Raw.getLong(values, i));
            }
        }
    }

    /** The addresses in an operand that indices lead to. In every dimension but one, the operand has the indices' size. */
    private static final class Places {
        private final String operation;
        private final Operand indices;
        private final long size;
        private final long indexStep;

        /** Where each index would lead if it were 0. */
        private final Operand origins;

        Places(String operation, Operand target, int dim, Operand indices) {
            this.operation = operation;
            this.indices = indices;
            this.size = target.size(dim);
            this.indexStep = target.layout().stride(dim) * target.stored().byteSize();
            Layout first = target.layout().slice(dim, 0, 1, 1).expand(indices.shape());
            this.origins = target.with(indices.count() == 0 ? first : first.merged());
        }

        void find(long index, int n, long addresses, Workspace space) {
            long mark = space.mark();
            long positions = indices.read(Domain.LONG, index, n, space.tile(Domain.LONG), space);
            long length = origins.size(-1);
            long step = origins.layout().stride(-1) * origins.stored().byteSize();
            for (int done = 0; done < n; ) {
                int count =
                        (int) Math.min(n - done, (Layout.quotient(index + done, length) + 1) * length - index - done);
                locate(addresses + 8L * done, positions + 8L * done, origins.address(index + done), step, count);
                done += count;
            }
            space.rewind(mark);
        }

        private void locate(long addresses, long positions, long origin, long step, int n) {
            int whole = n & -WIDE_LANES;
            int done =
                    whole > 0 && locateVectors(addresses, positions, origin, step, indexStep, size, whole) ? whole : 0;
            for (int i = done; i < n; i++) {
                Raw.setLong(
                        addresses,
                        i,
                        origin + i * step + checked(operation, Raw.getLong(positions, i), size) * indexStep);
            }
        }

        /** Tells whether all positions were in range. */
        private static boolean locateVectors(
                long addresses, long positions, long origin, long step, long indexStep, long size, int n) {
            LongVector origins = LongVector.zero(LONGS).addIndex(1).mul(step).add(origin);
            LongVector signs = LongVector.zero(LONGS);
            for (int i = 0; i < n; i += WIDE_LANES) {
                LongVector position = loadLongs(positions, i);
                signs = signs.or(position).or(position.neg().add(size - 1));
                storeLongs(addresses, i, position.mul(indexStep).add(origins.add(i * step)));
            }
            return !signs.compare(LT, 0).anyTrue();
        }
    }
}
