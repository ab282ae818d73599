package dev.mezzo.kernels.internal.nn;

import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Quantizer;
import dev.mezzo.kernels.internal.cast.ScaledMatrix;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Vectors;

/** A tensor that an optimizer keeps between steps, and changes a tile at a time. */
public interface StateBuffer {
    /** One thread's access. */
    interface Editor {
        /** Returns where a run's values can be changed by whole vectors, to be written back afterwards. */
        long read(long index, int n);

        void write(long index, int n, long values);
    }

    Editor open(Domain domain, Workspace space);

    static StateBuffer plain(Operand operand) {
        return (domain, space) -> new Editor() {
            private final long tile = space.tile(domain);

            @Override
            public long read(long index, int n) {
                long values = operand.target(domain, index, n, tile);
                operand.readInto(domain, index, n, values, space);
                return values;
            }

            @Override
            public void write(long index, int n, long values) {
                operand.write(domain, index, n, values, space);
            }
        };
    }

    /**
     * Keeps f32 values as one row of codes, whose blocks divide a tile. With {@code asRoots} it keeps their square roots,
     * which need half the range, and never as zero beside a larger one, since they will be divided by.
     */
    static StateBuffer scaled(ScaledMatrix row, boolean asRoots, Rounding rounding) {
        return (domain, space) -> new Editor() {
            private final long tile = space.tile(domain);
            private final Quantizer quantizer = new Quantizer(row, rounding, space);

            @Override
            public long read(long index, int n) {
                row.read(index, n, tile, space);
                if (asRoots) {
                    Vectors.mul(tile, tile, tile, n);
                }
                return tile;
            }

            @Override
            public void write(long index, int n, long values) {
                if (asRoots) {
                    Vectors.sqrt(values, values, n);
                }
                quantizer.write(index, n, values, asRoots);
            }
        };
    }
}
