package dev.mezzo.kernels.internal.reduce;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;

/** Kernels that walk the last dimension in order, in f64 or i64: running sums, and the search for the largest. */
public final class Scan {
    private Scan() {}

    private static Domain domainOf(Operand operand) {
        return operand.dtype().isFloating() ? Domain.DOUBLE : Domain.LONG;
    }

    public static void cumulativeSum(Operand in, Operand out) {
        Domain domain = domainOf(out);
        long length = in.size(-1);
        Workers.split(in.count() / Math.max(length, 1), 16 * length, (from, to, space) -> {
            long tile = space.tile(domain);
            for (long row = from; row < to; row++) {
                double real = 0;
                long whole = 0;
                for (long done = 0; done < length; done += TILE) {
                    int n = (int) Math.min(TILE, length - done);
                    long values = in.read(domain, row * length + done, n, tile, space);
                    for (int i = 0; i < n; i++) {
                        if (domain == Domain.DOUBLE) {
                            real += Raw.getDouble(values, i);
                            Raw.setDouble(tile, i, real);
                        } else {
                            whole += Raw.getLong(values, i);
                            Raw.setLong(tile, i, whole);
                        }
                    }
                    out.write(domain, row * length + done, n, tile, space);
                }
            }
        });
    }

    /**
     * Writes the positions of each row's largest or smallest values, best first, to contiguous i64. NaN is the largest
     * value, unless {@code nanWins} makes it the best either way. Of equal values the first wins.
     */
    public static void best(Operand in, boolean largest, boolean nanWins, Operand positions) {
        Domain domain = domainOf(in);
        long length = in.size(-1);
        int k = Rows.length("topk", positions.size(-1));
        Workers.split(positions.count() / Math.max(k, 1), 16 * length, (from, to, space) -> {
            long tile = space.tile(domain);
            Leaders leaders = new Leaders(space.take(8L * k), space.take(8L * k), k);
            for (long row = from; row < to; row++) {
                for (long done = 0; done < length; done += TILE) {
                    int n = (int) Math.min(TILE, length - done);
                    long values = in.read(domain, row * length + done, n, tile, space);
                    for (int i = 0; i < n; i++) {
                        long key = domain == Domain.LONG ? Raw.getLong(values, i) : ordered(Raw.getDouble(values, i));
                        boolean wins = nanWins && domain == Domain.DOUBLE && Double.isNaN(Raw.getDouble(values, i));
                        leaders.offer(largest || wins ? key : ~key, done + i);
                    }
                }
                leaders.drainTo(positions.address(row * k));
            }
        });
    }

    /** Returns a long that sorts as the double does, with both zeros equal and NaN last. */
    static long ordered(double value) {
        long bits = Double.isNaN(value) ? Long.MAX_VALUE : Double.doubleToRawLongBits(value + 0.0);
        return bits < 0 ? bits ^ Long.MAX_VALUE : bits;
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
