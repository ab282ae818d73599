package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;
import static dev.mezzo.kernels.internal.panel.NibbleSums.BLOCK_WORDS;
import static dev.mezzo.kernels.internal.panel.PanelWeight.ROW_BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.VECTOR_BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.MAX;

import dev.mezzo.kernels.internal.cast.Code;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Primer;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.Objects;
import jdk.incubator.vector.IntVector;

/** Input rows for a weight in 4 bits: integers from -127 to 127, with a scale for every 32, as the factors of {@link NibbleSums}. */
final class NibbleRows implements InputRows {
    static final int BLOCK = 32;

    /** The blocks whose integer sums are held at once. */
    private static final int RUN = 16;

    /** A row of a run has an int for each pair of factors, and then each block's correction and scale. */
    private static final int OF_BLOCKS = 2 * RUN * BLOCK;

    private static final int SUMS_STEP = RUN * ROW_BYTES + 64;
    private static final int STRIP_STEP = RUN * BLOCK * VECTOR_BYTES + 64;
    private static final Primer ROUNDING = new Primer(zeros -> round(zeros, zeros + 1024));

    private final NibbleSums code;
    private final int rows;
    private final int paddedRows;
    private final long blocks;
    private final long rounded;

    NibbleRows(Matrix input, int rows, PanelWeight weight, Workspace space) {
        this.code = weight.code == Code.INT4 ? NibbleSums.INT4 : NibbleSums.E2M1;
        this.rows = rows;
        this.paddedRows = Simd.roundUp(rows, NibbleSums.ROWS);
        this.blocks = Math.ceilDiv(weight.terms, BLOCK);
        this.rounded = space.take(Math.ceilDiv(blocks, RUN) * paddedRows * NibbleSums.ROW_STEP);
        if (weight.isLarge()) {
            ROUNDING.prime();
            (rows == 1 ? code.oneRow : code.manyRows).prime();
        }
        long values = space.floats(RUN * BLOCK + BLOCK);
        long codes = space.floats(BLOCK);
        for (long first = 0; first < blocks; first += RUN) {
            int n = (int) Math.min(RUN * BLOCK, weight.terms - first * BLOCK);
            for (int row = 0; row < rows; row++) {
                long to = rowAt(first, row);
                input.from(row, first * BLOCK).readInto(0, n, values, space);
                Vectors.fill(values + 4L * n, 0, BLOCK);
                for (int block = 0; block * BLOCK < n; block++) {
                    float scale = round(values + 4L * BLOCK * block, codes);
                    Raw.setInt(to + OF_BLOCKS, 2 * block, writeFactors(codes, to + 2L * BLOCK * block));
                    Raw.setFloat(to + OF_BLOCKS, 2 * block + 1, code == NibbleSums.E2M1 ? scale / 2 : scale);
                }
            }
        }
    }

    private long rowAt(long firstBlock, int row) {
        return rounded + (firstBlock / RUN * paddedRows + row) * NibbleSums.ROW_STEP;
    }

    /** Writes a block's codes as ints, and returns its scale. */
    private static float round(long values, long codes) {
        IntVector largest = IntVector.zero(INTS);
        for (int i = 0; i < BLOCK; i += LANES) {
            largest = largest.max(loadBits(values, i).and(Integer.MAX_VALUE));
        }
        float scale = Int8Codes.scale(largest.reduceLanes(MAX), 127);
        for (int i = 0; i < BLOCK; i += LANES) {
            storeBits(codes, i, Int8Codes.rounded(load(values, i), splat(1 / scale)));
        }
        return scale;
    }

    /** Writes a block's factors, and returns what takes the weights' offset out of the two lanes of a sum. */
    private int writeFactors(long codes, long to) {
        int lowTotal = 0, highTotal = 0;
        for (long word = 0; word < BLOCK_WORDS; word++) {
            long from = codes + 32 * word, target = to + 16 * word;
            int a0 = Raw.getInt(from, 0), a1 = Raw.getInt(from, 1), a2 = Raw.getInt(from, 2), a3 = Raw.getInt(from, 3);
            int a4 = Raw.getInt(from, 4), a5 = Raw.getInt(from, 5), a6 = Raw.getInt(from, 6), a7 = Raw.getInt(from, 7);
            boolean linear = code == NibbleSums.INT4;
            Raw.setInt(target, 0, linear ? pair(a0, a4 - 16 * a3) : pair(a0, a4));
            Raw.setInt(target, 1, linear ? pair(a1 - 16 * a0, a5 - 16 * a4) : pair(a1, a5));
            Raw.setInt(target, 2, linear ? pair(a2 - 16 * a1, a6 - 16 * a5) : pair(a2 - 256 * a0, a6 - 256 * a4));
            Raw.setInt(target, 3, linear ? pair(a3 - 16 * a2, a7 - 16 * a6) : pair(a3 - 256 * a1, a7 - 256 * a5));
            lowTotal += a0 + a1 + a2 + a3;
            highTotal += a4 + a5 + a6 + a7;
        }
        return pair(-code.offset * lowTotal, -code.offset * highTotal);
    }

    private static int pair(int low, int high) {
        return (low & 0xFFFF) | (high << 16);
    }

    @Override
    public void multiplyRow(
            PanelWeight weight, long panel, int stride, int panels, long addend, long sums, Workspace space) {
        long outer = space.mark();
        long zeros = space.floats((long) panels * WIDTH);
        long integers = space.floats((long) RUN * panels * WIDTH);
        Vectors.fill(zeros, 0, panels * WIDTH);
        long mark = space.mark();
        for (long first = 0; first < blocks; first += RUN) {
            int count = (int) Math.min(RUN, blocks - first);
            NibbleSums.sumRow(
                    code,
                    rowAt(first, 0),
                    weight.words.packedAt(panel, first * BLOCK_WORDS),
                    stride * weight.words.panelBytes(),
                    panels,
                    count,
                    zeros,
                    integers);
            for (long i = 0; i < panels; i++) {
                long offset = i * stride * ROW_BYTES;
                addScaled(
                        integers + i * ROW_BYTES,
                        (long) panels * ROW_BYTES,
                        scalesOf(weight, panel + i * stride, first, count, space),
                        rowAt(first, 0),
                        count,
                        (first == 0 ? addend : sums) + offset,
                        sums + offset);
                space.rewind(mark);
            }
        }
        space.rewind(outer);
    }

    @Override
    public void multiply(PanelWeight weight, long panel, long addend, long sums, long step, Workspace space) {
        if (weight.isLarge()) {
            code.manyRows.prime();
        }
        long mark = space.mark();
        for (long first = 0; first < blocks; first += RUN) {
            int count = (int) Math.min(RUN, blocks - first);
            // Past the last term, any word is multiplied by zeros.
            int present =
                    (int) Math.min((long) count * BLOCK_WORDS, Math.ceilDiv(weight.terms, 8) - first * BLOCK_WORDS);
            long words = weight.words.read(
                    panel, first * BLOCK_WORDS, present, space.take(RUN * BLOCK_WORDS * ROW_BYTES), space);
            long scales = scalesOf(weight, panel, first, count, space);
            long integers = space.take(NibbleSums.ROWS * SUMS_STEP);
            long strips = space.take(WIDTH / (2L * LANES) * STRIP_STEP);
            NibbleSums.writePlanes(code, words, count, strips, STRIP_STEP);
            // The planes of two strips and half a run stay in the first cache.
            for (long offset = 0; offset < ROW_BYTES; offset += 4L * VECTOR_BYTES) {
                for (long done = 0, part = Math.ceilDiv(count, Math.ceilDiv(count, RUN / 2));
                        done < count;
                        done += part) {
                    int n = (int) Math.min(part, count - done);
                    long planes = strips + offset / (2L * VECTOR_BYTES) * STRIP_STEP + done * BLOCK * VECTOR_BYTES;
                    for (int row = 0; row < rows; row++) {
                        long input = rowAt(first, row), to = sums + row * step + offset;
                        if (row % NibbleSums.ROWS == 0) {
                            NibbleSums.sumRows(input + done * 2 * BLOCK, planes, n, integers, SUMS_STEP);
                            NibbleSums.sumRows(
                                    input + done * 2 * BLOCK,
                                    planes + STRIP_STEP,
                                    n,
                                    integers + 2L * VECTOR_BYTES,
                                    SUMS_STEP);
                        }
                        NibbleSums.addScaled(
                                code,
                                integers + (long) (row % NibbleSums.ROWS) * SUMS_STEP,
                                ROW_BYTES,
                                scales + done * ROW_BYTES + offset,
                                input + OF_BLOCKS + 8 * done,
                                n,
                                first + done == 0 ? addend + offset : to,
                                to);
                    }
                }
            }
            space.rewind(mark);
        }
    }

    private void addScaled(long integers, long blockStep, long scales, long input, int count, long addend, long to) {
        for (long offset = 0; offset < ROW_BYTES; offset += 4L * VECTOR_BYTES) {
            NibbleSums.addScaled(
                    code,
                    integers + offset,
                    blockStep,
                    scales + offset,
                    input + OF_BLOCKS,
                    count,
                    addend + offset,
                    to + offset);
        }
    }

    /** Returns 64 floats for each block of 32 terms, which the weight's own blocks may be a multiple of. */
    private static long scalesOf(PanelWeight weight, long panel, long first, int count, Workspace space) {
        PanelScales scales = Objects.requireNonNull(weight.scales);
        long each = Math.ceilDiv(scales.blockColumns(), BLOCK);
        if (each == 1) {
            return scales.read(panel, first, count, space);
        }
        long own = scales.read(panel, first / each, (int) ((first + count - 1) / each - first / each + 1), space);
        long repeated = space.floats((long) count * WIDTH);
        for (long block = 0; block < count; block++) {
            Vectors.copy(
                    repeated + block * 4 * WIDTH, own + ((first + block) / each - first / each) * 4 * WIDTH, WIDTH);
        }
        return repeated;
    }
}
