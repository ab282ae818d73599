package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.matmul.MicroKernel.COLUMNS;
import static dev.mezzo.kernels.internal.matmul.MicroKernel.DEPTH;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Simd;
import org.jspecify.annotations.Nullable;

/** The right factor of many products, packed once. An accelerator packs for itself, and gets the matrix as it is. */
public final class PackedFactor {
    private final Multiplier multiplier;
    private final Matrix matrix;

    private final int columns;
    private final long panelStep;
    private final long address;

    /** The packed copy lasts as long as the workspace is borrowed, and any thread may use it. */
    public PackedFactor(Multiplier multiplier, Matrix matrix, int depth, int columns, Workspace space) {
        this.multiplier = multiplier;
        this.matrix = matrix;

        this.columns = columns;
        this.panelStep = GemmPacking.panelStep(Math.min(depth, DEPTH));
        boolean packs = multiplier.accelerator() == null;
        this.address = packs ? space.take(Math.ceilDiv(depth, DEPTH) * blockStep()) : 0;
        for (int start = 0; start < depth && packs; start += DEPTH) {
            for (int column = 0; column < columns; column += Gemm.WIDTH) {
                GemmPacking.packColumns(
                        matrix.from(start, column),
                        Math.min(DEPTH, depth - start),
                        Math.min(Gemm.WIDTH, columns - column),
                        panel(start, column),
                        panelStep,
                        space);
            }
        }
    }

    /** Starts at the first column of a later panel. */
    private PackedFactor(PackedFactor whole, int column) {
        this.multiplier = whole.multiplier;
        this.matrix = whole.matrix.from(0, column);
        this.columns = whole.columns;
        this.panelStep = whole.panelStep;
        this.address = whole.panel(0, column);
    }

    private long blockStep() {
        return Math.ceilDiv(columns, COLUMNS) * panelStep;
    }

    long panelStep() {
        return panelStep;
    }

    /** Returns the address of the panel that starts at a term and a column. */
    long panel(long term, int column) {
        return address + term / DEPTH * blockStep() + column / COLUMNS * panelStep;
    }

    /** Writes {@code a b + bias} to a contiguous matrix. The threads share out the columns, so each keeps its own in its cache. */
    public void multiply(Operand a, @Nullable Operand bias, Operand out) {
        int rows = (int) out.size(0);
        long depth = a.size(1);
        int width = Simd.roundUp(Math.ceilDiv(columns, Workers.threads()), COLUMNS);
        long cost = Math.ceilDiv(depth, Tiling.PRODUCTS_PER_ELEMENT) * rows * width;
        Workers.split(Math.ceilDiv(columns, width), cost, (from, to, space) -> {
            int first = (int) from * width;
            int count = (int) Math.min(to * width, columns) - first;
            Matrix addend = bias == null
                    ? null
                    : Matrix.floats(bias.read(Domain.FLOAT, first, count, space.floats(count + COLUMNS), space), 0);
            Gemm.multiply(
                    Matrix.of(a, 0),
                    matrix,
                    new PackedFactor(this, first),
                    addend,
                    Matrix.of(out, 0).from(0, first),
                    rows,
                    count,
                    depth,
                    space);
        });
    }

    /** As {@link Gemm#multiply}, with the first so many columns and terms. The terms are all, or an even number. Columns past the factor's last may be left unwritten. */
    public void multiply(Matrix a, Matrix c, int rows, int usedColumns, int terms, Workspace space) {
        if (address == 0) {
            multiplier.multiply(a, matrix, null, c, rows, usedColumns, terms, space);
        } else {
            Gemm.multiply(
                    a,
                    matrix,
                    this,
                    null,
                    c,
                    rows,
                    Math.min(usedColumns, Simd.roundUp(columns, COLUMNS)),
                    terms,
                    space);
        }
    }
}
