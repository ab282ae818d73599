package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.cast.Code;
import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.matmul.MicroKernel;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A weight [outputs, terms] as a product reads it: a panel and a block of terms at a time, whether it is packed or not. */
public final class PanelWeight {
    static final int ROW_BYTES = 4 * WIDTH;

    final WordMatrix words;
    final long terms;
    final @Nullable Code code;
    final @Nullable PanelScales scales;

    /** The dtype that the values are read as. */
    final DType dtype;

    private final DType stored;

    /** Set if each value is rounded after it is widened. */
    private final @Nullable LoadConversion rounding;

    /** Whether the scales change so irregularly that they are applied after widening, a term at a time. */
    private final boolean ragged;

    private PanelWeight(
            WordMatrix words,
            long terms,
            DType stored,
            DType dtype,
            @Nullable Code code,
            @Nullable PanelScales scales) {
        this.words = words;
        this.terms = terms;
        this.stored = stored;
        this.dtype = dtype;
        this.code = code;
        this.scales = scales;
        this.rounding = Promotion.isHalf(stored) && dtype != stored && dtype != DType.F32
                ? LoadConversion.of(DType.F32, dtype)
                : null;
        this.ragged = scales != null
                && scales.blockColumns() < terms
                && (code == Code.INT8 || Long.bitCount(scales.blockColumns()) > 1 || scales.blockColumns() < 8);
    }

    /** Describes f32, bf16 or f16 values, which autocast may read as another of those. */
    public static PanelWeight of(WordMatrix values, long terms, DType stored, DType dtype) {
        return new PanelWeight(values, terms, stored, dtype, null, null);
    }

    public static PanelWeight of(WordMatrix codes, long terms, Code code, PanelScales scales) {
        return new PanelWeight(codes, terms, code.stored, DType.F32, code, scales);
    }

    /** Returns the bytes that a row of some codes must be a multiple of, to be packed. */
    public static int granuleOf(Code code) {
        return code.isNibbles() ? NibbleRows.BLOCK / 2 : 4;
    }

    /** Tells whether the codes are summed as they are, and each output is scaled afterwards. */
    public boolean scalesOutputs() {
        return code == Code.INT8 && !ragged;
    }

    /** Returns the address of a panel's 64 scales, if it {@link #scalesOutputs}. */
    long outputScales(long panel, Workspace space) {
        return Objects.requireNonNull(scales).read(panel, 0, 1, space);
    }

    /** Tells whether all its panels lie packed, as so many terms of this dtype. */
    boolean isPackedAs(DType element, long endPanel, long depth) {
        return stored == element
                && words.order() == WordMatrix.Order.PANELS
                && words.isPacked(endPanel - 1)
                && words.rowBytes() == depth * element.byteSize();
    }

    /** Tells whether it pays to wait for the compiler. */
    boolean isLarge() {
        return words.rows() * terms >= 1 << 16;
    }

    /** Reads at most {@link MicroKernel#DEPTH} terms of a panel, from a multiple of their number on, rounded up to a power of two. */
    Block block(long panel, long start, int depth, Workspace space) {
        return new Block(panel, start, depth, space);
    }

    /** Tells whether the inputs are rounded to 8 bits, and multiplied in integers. */
    boolean isNibbles() {
        return code != null && code.isNibbles();
    }

    /** Returns how many of some panels {@link InputRows#multiplyRow} can take. */
    int streamable(long first, int panels) {
        return rounding != null || ragged || !words.isPacked(first)
                ? 0
                : (int) Math.min(panels, words.rows() / WIDTH - first);
    }

    /** Fetches the scales of some streamable panels at once, since each panel has too few for the CPU to see them coming. */
    void prefetchScales(long first, int panels, Workspace space) {
        if (scales != null && panels > 0 && scales.blockRows() == 1) {
            Runs.prefetch(
                    scales.words().packedAt(first, 0),
                    Math.min(panels * scales.words().panelBytes(), 1 << 18),
                    space.staging);
        }
    }

    /** Adds to 64 sums for each of some streamable panels the products of a row of f32 with a block of their terms. */
    void addRowProducts(long x, long panel, int stride, int panels, long start, int depth, long sums, Workspace space) {
        Block first = block(panel, start, depth, space);
        int count = first.encoding == WordEncoding.E4M3 ? (((depth - 1) >>> first.shift) + 1) * WIDTH : 0;
        long factors = space.floats((long) count * panels);
        for (int i = 0; i < panels && count > 0; i++) {
            Vectors.copy(
                    factors + 4L * count * i,
                    (i == 0 ? first : block(panel + (long) i * stride, start, depth, space)).factors,
                    count);
        }
        if (isLarge()) {
            first.encoding.summing.prime();
        }
        WordEncoding.sum(
                first.encoding,
                x,
                first.address,
                stride * words.panelBytes(),
                panels,
                depth,
                factors,
                4L * count,
                first.shift,
                sums);
    }

    private WordEncoding encoding(long panel) {
        if (code != null) {
            return code == Code.INT8 ? WordEncoding.INT8 : code == Code.MXFP4 ? WordEncoding.E2M1 : WordEncoding.E4M3;
        } else if (stored == DType.F32) {
            return dtype == DType.F32
                    ? WordEncoding.F32
                    : dtype == DType.BF16 ? WordEncoding.F32_AS_BF16 : WordEncoding.F32_AS_F16;
        } else if (stored == DType.F16) {
            return words.isBoosted(panel) ? WordEncoding.BOOSTED_F16 : WordEncoding.F16;
        }
        return WordEncoding.BF16;
    }

    /** Some terms of one panel. What it takes of the space stays taken. */
    final class Block {
        private final long panel;
        private final long start;
        private final int depth;
        private final Workspace space;
        private final WordEncoding encoding;
        private final long address;
        private final long factors;
        private final int shift;

        private Block(long panel, long start, int depth, Workspace space) {
            this.panel = panel;
            this.start = start;
            this.depth = depth;
            this.space = space;
            this.encoding = encoding(panel);
            int shiftToWords = Integer.numberOfTrailingZeros(encoding.terms);
            int count = (depth + encoding.terms - 1) >> shiftToWords;
            this.address = words.read(panel, start >> shiftToWords, count, space.floats((long) count * WIDTH), space);
            if (scales == null || ragged || scalesOutputs()) {
                this.shift = 31;
                this.factors = space.floats(WIDTH);
                Vectors.fill(factors, 1, ragged ? WIDTH : 0);
            } else {
                this.shift = scales.blockColumns() >= terms ? 31 : Long.numberOfTrailingZeros(scales.blockColumns());
                this.factors =
                        scales.read(panel, shift == 31 ? 0 : start >>> shift, ((depth - 1) >>> shift) + 1, space);
            }
        }

        private boolean widensInOneStep() {
            return rounding == null && !ragged;
        }

        long bytes() {
            return (long) depth / encoding.terms * ROW_BYTES;
        }

        /** Returns the address of {@link #bytes} bytes that will be read next. */
        long next() {
            return words.following(address, bytes());
        }

        /** Returns the address of the values, as 64 floats for each term. */
        long floats() {
            if (encoding == WordEncoding.F32) {
                return address;
            }
            long values = space.floats((long) (depth + encoding.terms) * WIDTH);
            widen(values, ROW_BYTES, 2L * Simd.VECTOR_BYTES);
            if (rounding != null) {
                LoadConversion.copyRows(rounding, values, 0, 1, depth * WIDTH, values, 0);
            } else if (ragged && scales != null) {
                long first = start / scales.blockColumns();
                long all = scales.read(
                        panel, first, (int) ((start + depth - 1) / scales.blockColumns() - first + 1), space);
                for (long p = 0; p < depth; p++) {
                    long row = values + p * ROW_BYTES;
                    Vectors.mul(row, row, all + ((start + p) / scales.blockColumns() - first) * ROW_BYTES, WIDTH);
                }
            }
            return values;
        }

        /** Writes the values in strips for {@link MicroKernel}, each with room for a word more. */
        void writeStrips(long to, long stripStep) {
            long termStep = 4L * MicroKernel.COLUMNS;
            if (widensInOneStep()) {
                widen(to, termStep, stripStep);
            } else {
                WordEncoding.widen(WordEncoding.F32, floats(), depth, factors, 31, to, termStep, stripStep);
            }
            for (int strip = 0; strip < WIDTH / MicroKernel.COLUMNS && depth % 2 == 1; strip++) {
                Vectors.fill(to + strip * stripStep + depth * termStep, 0, MicroKernel.COLUMNS);
            }
        }

        private void widen(long to, long termStep, long stripStep) {
            if (isLarge()) {
                encoding.widening.prime();
            }
            WordEncoding.widen(encoding, address, depth, factors, shift, to, termStep, stripStep);
        }
    }
}
