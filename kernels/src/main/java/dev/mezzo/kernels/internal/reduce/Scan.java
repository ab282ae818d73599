package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import org.jspecify.annotations.Nullable;

/** Kernels that walk the last dimension in order, in f64 or i64: running sums and products, and the search for the largest. */
public final class Scan {
    private Scan() {}

    private static Domain domainOf(Operand operand) {
        return operand.dtype().isFloating() ? Domain.DOUBLE : Domain.LONG;
    }

    /** Takes {@code n} values of one row, from {@code start} on, which lie {@code offset} elements into the current run. */
    private interface Visitor {
        void visit(long values, int offset, long row, long start, int n);
    }

    /** Reads short rows several at a time, and long ones in pieces. After each, it writes as many results, if any. */
    private static void walk(
            Operand in,
            Domain domain,
            int span,
            long from,
            long to,
            Workspace space,
            Visitor visitor,
            @Nullable Operand out,
            long results) {
        long length = in.size(-1);
        long tile = space.take((long) span * domain.width);
        long row = from;
        long start = 0;
        for (long index = from * length; index < to * length; index += span) {
            int count = (int) Math.min(span, to * length - index);
            long values = in.read(domain, index, count, tile, space);
            for (int done = 0; done < count; ) {
                int n = (int) Math.min(count - done, length - start);
                visitor.visit(values + (long) done * domain.width, done, row, start, n);
                done += n;
                start = start + n == length ? 0 : start + n;
                row += start == 0 ? 1 : 0;
            }
            if (out != null) {
                out.write(domain, index, count, results, space);
            }
        }
    }

    private static int span(Operand in, Operand out) {
        long length = in.size(-1);
        return length == 0 || length > 8 * TILE ? 4 * TILE : (int) length * RowFolds.group((int) length, in, out);
    }

    /** Writes running sums, or else running products. */
    public static void cumulate(Operand in, Operand out, boolean adding) {
        Domain domain = domainOf(out);
        long length = in.size(-1);
        int span = span(in, out);
        Workers.split(in.count() / Math.max(length, 1), 8 * length, (from, to, space) -> {
            long sums = space.take(8L * span);
            long[] carried = {0};
            long one = domain == Domain.LONG ? 1 : Double.doubleToRawLongBits(1);
            Visitor adder = (values, offset, _, start, n) -> carried[0] = adding
                    ? accumulate(domain, sums + 8L * offset, values, start == 0 ? 0 : carried[0], n)
                    : multiply(domain, sums + 8L * offset, values, start == 0 ? one : carried[0], n);
            walk(in, domain, span, from, to, space, adder, out, sums);
        });
    }

    /** Takes the bits of the sum so far, and returns those of the last. */
    private static long accumulate(Domain domain, long sums, long values, long before, int n) {
        double real = Double.longBitsToDouble(before);
        for (int i = 0; i < n && domain == Domain.DOUBLE; i++) {
            real += Raw.getDouble(values, i);
            Raw.setDouble(sums, i, real);
        }
        long whole = before;
        for (int i = 0; i < n && domain == Domain.LONG; i++) {
            whole += Raw.getLong(values, i);
            Raw.setLong(sums, i, whole);
        }
        return Raw.getLong(sums, n - 1);
    }

    private static long multiply(Domain domain, long products, long values, long before, int n) {
        double real = Double.longBitsToDouble(before);
        for (int i = 0; i < n && domain == Domain.DOUBLE; i++) {
            real *= Raw.getDouble(values, i);
            Raw.setDouble(products, i, real);
        }
        long whole = before;
        for (int i = 0; i < n && domain == Domain.LONG; i++) {
            whole *= Raw.getLong(values, i);
            Raw.setLong(products, i, whole);
        }
        return Raw.getLong(products, n - 1);
    }

    /**
     * Writes the positions of each row's largest or smallest values, best first, to contiguous i64. NaN is the largest
     * value, unless {@code nanWins} makes it the best either way. Of equal values the first wins.
     */
    public static void best(Operand in, boolean largest, boolean nanWins, Operand positions) {
        long length = in.size(-1);
        int k = RowFolds.length("topk", positions.size(-1));
        boolean byExtremes = k == 1 && (largest || nanWins) && length >= 16 && Domain.of(in.dtype()) == Domain.FLOAT;
        Domain domain = byExtremes ? Domain.FLOAT : domainOf(in);
        Workers.split(positions.count() / Math.max(k, 1), (byExtremes ? 2 : 8) * length, (from, to, space) -> {
            Leaders leaders = new Leaders(space.take(8L * k), space.take(8L * k), k);
            Visitor ranker = (values, _, row, start, n) -> {
                if (byExtremes) {
                    float extreme = RowFolds.extreme(values, n, largest);
                    leaders.offer(key(extreme, largest, nanWins), start + RowFolds.find(values, n, extreme));
                } else {
                    offer(leaders, domain, values, start, n, largest, nanWins);
                }
                if (start + n == length) {
                    leaders.drainTo(positions.address(row * k));
                }
            };
            walk(in, domain, span(in, in), from, to, space, ranker, null, 0);
        });
    }

    private static void offer(
            Leaders leaders, Domain domain, long values, long start, int n, boolean largest, boolean nanWins) {
        for (int i = 0; i < n; i++) {
            leaders.offer(
                    domain == Domain.LONG
                            ? Raw.getLong(values, i) ^ (largest ? 0 : -1)
                            : key(Raw.getDouble(values, i), largest, nanWins),
                    start + i);
        }
    }

    private static long key(double value, boolean largest, boolean nanWins) {
        return largest || (nanWins && Double.isNaN(value)) ? ordered(value) : ~ordered(value);
    }

    /** Returns a long that sorts as the double does, with both zeros equal and NaN last. */
    public static long ordered(double value) {
        long bits = Double.doubleToLongBits(value + 0.0);
        return bits ^ (bits >> 63 >>> 1);
    }

    /** The best entries so far, as a binary heap with the worst of them at its root. */
    private static final class Leaders {
        private final long keys;
        private final long positions;
        private final int capacity;
        private int size;

        Leaders(long keys, long positions, int capacity) {
            this.keys = keys;
            this.positions = positions;
            this.capacity = capacity;
        }

        void offer(long key, long position) {
            if (size < capacity) {
                int slot = size++;
                for (; slot > 0 && beats((slot - 1) / 2, key, position); slot = (slot - 1) / 2) {
                    move((slot - 1) / 2, slot);
                }
                put(slot, key, position);
            } else if (key > Raw.getLong(keys, 0)) {
                replaceRoot(key, position);
            }
        }

        void drainTo(long out) {
            while (size > 0) {
                Raw.setLong(out, --size, Raw.getLong(positions, 0));
                replaceRoot(Raw.getLong(keys, size), Raw.getLong(positions, size));
            }
        }

        private void replaceRoot(long key, long position) {
            int slot = 0;
            for (int child = 1; child < size; child = 2 * slot + 1) {
                if (child + 1 < size && beats(child, Raw.getLong(keys, child + 1), Raw.getLong(positions, child + 1))) {
                    child++;
                }
                if (beats(child, key, position)) {
                    break;
                }
                move(child, slot);
                slot = child;
            }
            put(slot, key, position);
        }

        private boolean beats(int slot, long key, long position) {
            long own = Raw.getLong(keys, slot);
            return own > key || (own == key && Raw.getLong(positions, slot) < position);
        }

        private void move(int from, int to) {
            put(to, Raw.getLong(keys, from), Raw.getLong(positions, from));
        }

        private void put(int slot, long key, long position) {
            Raw.setLong(keys, slot, key);
            Raw.setLong(positions, slot, position);
        }
    }
}
