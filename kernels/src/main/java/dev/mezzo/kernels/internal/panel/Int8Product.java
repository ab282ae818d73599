package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.F2I;
import static jdk.incubator.vector.VectorOperators.I2F;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Code;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Accelerator;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.matmul.Multiplier;
import dev.mezzo.kernels.internal.matmul.Routing;
import dev.mezzo.kernels.internal.matmul.TallKernel;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;
import org.jspecify.annotations.Nullable;

/**
 * A product in integers, with a scale for each row of the left factor and each column of the right. The sums are exact,
 * so every back end gives the same bits.
 *
 * <p>The left factor has 8 bits. The right one has 7, since a CPU without VNNI adds pairs of products in 16 bits. A
 * weight that is stored in int8 keeps its 8, and on such a CPU stays in Java.
 */
public final class Int8Product {
    /** So many terms cannot overflow an i32. */
    public static final int MOST_TERMS = 1 << 17;

    /** So many terms are exact in f32, which is what Java multiplies the codes in. */
    private static final int EXACT_TERMS = 1024;

    /** The accelerator takes unsigned left codes. One more row, of zeros, then gives what this offset adds to each sum. */
    private static final int OFFSET = 128;

    private static final int HEIGHT = 256;

    /** The columns that are rounded together, and those whose integer sums are held at once. */
    private static final int BAND = 512;

    private final Multiplier multiplier = Routing.of(DType.I8);
    private final Matrix left;
    private final @Nullable Operand bias;
    private final Matrix out;
    private final long rows;
    private final long columns;
    private final int terms;
    private final int depth;
    private final @Nullable Accelerator accelerator;

    private Int8Product(Operand a, long matrix, @Nullable Operand bias, Operand out, boolean fullBytes) {
        this.left = Matrix.of(a, matrix);
        this.bias = bias;
        this.out = Matrix.of(out, matrix);
        this.rows = out.size(-2);
        this.columns = out.size(-1);
        this.terms = (int) a.size(-1);
        Accelerator found = multiplier.offloads(rows, columns, terms) ? multiplier.accelerator() : null;
        this.accelerator = found != null && fullBytes && !found.hasByteDotProducts() ? null : found;
        // In a weight's gradient the terms are tokens, and an accelerator generates code for each number of them.
        boolean varies = accelerator != null && left.isColumnMajor() && !fullBytes;
        this.depth = Simd.roundUp(varies ? (int) Multiplier.coarse(terms) : terms, 64);
    }

    /** As {@link Matmul#multiply}, for f32 and half types, with at most {@link #MOST_TERMS}. */
    public static void multiply(Operand a, Operand b, @Nullable Operand bias, Operand out) {
        long batch = out.count() / (out.size(-2) * out.size(-1));
        Workers.split(batch, out.size(-2) * out.size(-1) * a.size(-1) / 16, (from, to, space) -> {
            long mark = space.mark();
            for (long matrix = from; matrix < to; matrix++) {
                Int8Product product = new Int8Product(a, matrix, bias, out, false);
                product.run(product.rounded(Matrix.of(b, matrix).transposed(), space));
                space.rewind(mark);
            }
        });
    }

    /** As {@link PanelProduct#multiply}, for a weight that {@link PanelWeight#scalesOutputs}. */
    public static void multiply(Operand input, PanelWeight weight, @Nullable Operand bias, Operand out) {
        new Int8Product(input, 0, bias, out, true).run(weight);
    }

    /** Without VNNI, the accelerator has no quick way with panels. */
    private boolean wantsRows() {
        return accelerator != null && !accelerator.hasByteDotProducts();
    }

    private PanelWeight rounded(Matrix right, Workspace owner) {
        long padded = Math.ceilDiv(columns, WIDTH) * WIDTH;
        long codes = owner.take(padded * depth);
        long scales = owner.floats(padded);
        Int8Codes rounding = new Int8Codes(63, 0, depth);
        Workers.split(padded / WIDTH, (long) WIDTH * depth / 2, (from, to, space) -> {
            for (long first = from * WIDTH; first < to * WIDTH; first += BAND) {
                int count = (int) Math.min(BAND, Math.min(to * WIDTH, columns) - first);
                if (wantsRows()) {
                    rounding.writeRows(
                            right.from(first, 0), count, terms, codes + first * depth, scales + 4 * first, space);
                } else {
                    rounding.writePanels(
                            right.from(first, 0), count, terms, codes + first * depth, scales + 4 * first, space);
                }
            }
        });
        return PanelWeight.of(
                wantsRows()
                        ? new WordMatrix(codes, columns, depth, 4, WordMatrix.Order.ROWS)
                        : new WordMatrix(codes, padded, depth, 4, WordMatrix.Order.PANELS),
                terms,
                Code.INT8,
                new PanelScales(new WordMatrix(scales, padded, 4, 4, WordMatrix.Order.PANELS), DType.F32, 1, terms));
    }

    private void run(PanelWeight right) {
        int threads = Workers.threads();
        long least = Math.ceilDiv(rows, HEIGHT);
        long down = rows >= threads * 64L ? Math.ceilDiv(least, threads) * threads : least;
        int height = Simd.roundUp((int) Math.ceilDiv(rows, down), accelerator == null ? TallKernel.ROWS : 32);
        int width = (int) Math.min(BAND, Math.ceilDiv(columns, WIDTH * (down < threads ? threads : 1L)) * WIDTH);
        long across = Math.ceilDiv(columns, width);
        long cost = Math.ceilDiv(Math.min(rows, height), 4) * width * terms / 4;
        // A thread takes whole rows of tiles where it can, since it rounds the left factor for itself.
        long unit = down < threads ? 1 : across;
        Workers.split(Math.ceilDiv(rows, height) * across / unit, cost * unit, (from, to, space) -> {
            long mark = space.mark();
            for (long tile = from * unit; tile < to * unit; ) {
                long row = tile / across * height;
                Band band = new Band(row, (int) Math.min(height, rows - row), width, space);
                for (long end = Math.min(to * unit, (tile / across + 1) * across); tile < end; tile++) {
                    long column = tile % across * width;
                    band.multiply(right, column, (int) Math.min(width, columns - column));
                }
                space.rewind(mark);
            }
        });
    }

    /** Some rows of the left factor, rounded. */
    private final class Band {
        private final long firstRow;
        private final int count;
        private final Workspace space;

        /** The rows that the accelerator multiplies, of which the last is zeros. */
        private final int height;

        private final long codes;
        private final long scales;
        private final long sums;
        private final @Nullable FloatRows floats;

        Band(long firstRow, int count, int width, Workspace space) {
            this.firstRow = firstRow;
            this.count = count;
            this.space = space;
            this.height = accelerator == null ? count : Simd.roundUp(count, 32) + 1;
            this.codes = space.take((long) height * depth);
            this.scales = space.floats(Simd.roundUp(count, WIDTH));
            this.sums = space.floats((height + 1L) * width);
            new Int8Codes(127, accelerator == null ? 0 : OFFSET, depth)
                    .writeRows(left.from(firstRow, 0), count, terms, codes, scales, space);
            Vectors.fill(
                    codes + (long) count * depth,
                    Float.intBitsToFloat((int) (OFFSET * 0x01010101L)),
                    (height - count) * (depth / 4));
            this.floats = accelerator == null
                    ? new FloatRows(new Matrix(codes, DType.I8, DType.I8, depth, 1), count, terms, space)
                    : null;
        }

        void multiply(PanelWeight right, long column, int width) {
            long mark = space.mark();
            int padded = Simd.roundUp(width, WIDTH);
            long step = 4L * padded;
            long excess = sums + (floats == null ? height - 1 : height) * step;
            if (floats != null) {
                sumInJava(floats, right, column / WIDTH, padded);
            } else if (accelerator != null) {
                // oneDNN 3.11 can mistake the layout of an operand with a single column.
                offload(accelerator, right, column / WIDTH, Math.max(width, 2), padded);
            }
            long factors = space.floats(padded);
            long addend = space.floats(padded);
            long tile = space.floats(padded);
            for (int done = 0; done < padded; done += WIDTH) {
                Vectors.copy(factors + 4L * done, right.outputScales((column + done) / WIDTH, space), WIDTH);
            }
            Vectors.fill(addend, 0, padded);
            if (bias != null) {
                bias.readInto(Domain.FLOAT, column, width, addend, space);
            }
            Matrix target = out.from(firstRow, column);
            boolean direct = out.stored() == DType.F32 && width % LANES == 0;
            for (int row = 0; row < count; row++) {
                scale(
                        sums + row * step,
                        excess,
                        Raw.getFloat(scales, row),
                        factors,
                        addend,
                        direct ? target.row(row) : tile,
                        width);
                if (!direct) {
                    target.write(row, width, tile, space);
                }
            }
            space.rewind(mark);
        }

        private void sumInJava(FloatRows input, PanelWeight right, long firstPanel, int width) {
            long partial = space.floats((long) count * WIDTH);
            long zeros = sums + 4L * count * width;
            Vectors.fill(sums, 0, (count + 1) * width);
            for (int done = 0; done < width; done += WIDTH) {
                for (long start = 0; start < terms; start += EXACT_TERMS) {
                    input.multiply(
                            right,
                            firstPanel + done / WIDTH,
                            start,
                            Math.min(start + EXACT_TERMS, terms),
                            zeros,
                            partial,
                            4L * WIDTH,
                            space);
                    addAsIntegers(partial, sums + 4L * done, 4L * width, count);
                }
            }
        }

        private void offload(Accelerator library, PanelWeight right, long firstPanel, int width, int padded) {
            long panelBytes = (long) WIDTH * depth;
            long address = right.words.address() + firstPanel * panelBytes;
            if (!wantsRows() && !right.isPackedAs(DType.I8, firstPanel + padded / WIDTH, depth)) {
                // What follows the last term is multiplied by zeros.
                address = space.take(padded * (long) depth);
                int words = Math.ceilDiv(terms, 4);
                for (long i = 0; i < padded / WIDTH; i++) {
                    long to = address + i * panelBytes;
                    Raw.copy(right.words.read(firstPanel + i, 0, words, to, space), to, 4L * words * WIDTH);
                }
            }
            Accelerator.Product product = new Accelerator.Product(
                    new Accelerator.Form(DType.U8, height, depth, depth, 1),
                    wantsRows()
                            ? new Accelerator.Form(DType.I8, depth, width, 1, depth)
                            : Accelerator.Form.ofPanels(DType.I8, depth, width),
                    new Accelerator.Form(DType.I32, height, width, padded, 1),
                    Accelerator.Addend.NONE);
            if (!library.multiply(product, codes, address, 0, sums, space)) {
                sumInJava(new FloatRows(signed(), count, terms, space), right, firstPanel, padded);
                Vectors.fill(sums + 4L * (height - 1) * padded, 0, padded);
            }
        }

        /** Returns the codes without their offset. */
        private Matrix signed() {
            long copy = space.take((long) count * depth);
            new Int8Codes(127, 0, depth).writeRows(left.from(firstRow, 0), count, terms, copy, scales, space);
            return new Matrix(copy, DType.I8, DType.I8, depth, 1);
        }
    }

    private static void addAsIntegers(long floats, long sums, long step, int rows) {
        for (int i = 0; i < rows * WIDTH; i += LANES) {
            long row = sums + (i >>> 6) * step;
            int column = i & (WIDTH - 1);
            storeBits(row, column, loadBits(row, column).add(load(floats, i).convertShape(F2I, Simd.INTS, 0)));
        }
    }

    private static void scale(long sums, long excess, float ofRow, long ofColumns, long addend, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector sum =
                    Simd.floats(loadBits(sums, i).sub(loadBits(excess, i)).convertShape(I2F, Simd.FLOATS, 0));
            store(to, i, sum.mul(load(ofColumns, i)).fma(splat(ofRow), load(addend, i)));
        }
    }
}
