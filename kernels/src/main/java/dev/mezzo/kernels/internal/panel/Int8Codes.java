package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;
import static dev.mezzo.kernels.internal.simd.Simd.INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.MAX;

import dev.mezzo.kernels.internal.cast.IntCodec;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Transpose;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/**
 * Rounds the rows of a factor to bytes, with a scale for each row, as a product runs. A code is its value times the f32
 * reciprocal of the scale, rounded once to the nearest integer.
 *
 * @param largest the code of a row's largest magnitude
 * @param offset what is added to each code
 * @param depth the bytes of a row, a multiple of 64, which codes of zero fill up
 */
record Int8Codes(int largest, int offset, int depth) {
    /** Beside this number, a float has no fraction, and its low bits are an integer's. */
    private static final float PIVOT = 0x1.8p23f;

    /** Returns the scale for the bits of a largest magnitude. It is NaN if that is not finite, and its reciprocal is never infinite. */
    static float scale(int magnitude, int largestCode) {
        return magnitude >= 0x7F800000
                ? Float.NaN
                : Math.max(Float.intBitsToFloat(magnitude) / largestCode, Float.MIN_NORMAL);
    }

    @Inline
    static IntVector rounded(FloatVector values, FloatVector inverse) {
        return values.fma(inverse, splat(PIVOT)).reinterpretAsInts().sub(0x4B400000);
    }

    /** Writes the codes row after row. The scales have room for whole panels. */
    void writeRows(Matrix source, int rows, int terms, long to, long scales, Workspace space) {
        long mark = space.mark();
        if (source.isColumnMajor()) {
            long panels = space.take((long) Simd.roundUp(rows, WIDTH) * depth);
            writeAcross(source.transposed(), rows, terms, panels, scales, space);
            for (long row = 0; row < rows; row += WIDTH) {
                Transpose.floats(
                        panels + row * depth,
                        4L * WIDTH,
                        depth / 4,
                        (int) Math.min(WIDTH, rows - row),
                        to + row * depth,
                        depth);
            }
        } else {
            long tile = space.floats(depth + 16L);
            for (int row = 0; row < rows; row++) {
                long values = terms == depth
                        ? source.read(row, terms, tile, space)
                        : padded(source, row, terms, depth, tile, space);
                float scale = scale(largestMagnitude(values, depth), largest);
                Raw.setFloat(scales, row, scale);
                writeBytes(values, 1 / scale, PIVOT + offset, tile, depth);
                Runs.copy(tile, 0, to + (long) row * depth, 0, 1, depth);
            }
        }
        space.rewind(mark);
    }

    /** Writes the codes as whole panels. */
    void writePanels(Matrix source, int rows, int terms, long to, long scales, Workspace space) {
        long mark = space.mark();
        if (source.isColumnMajor()) {
            writeAcross(source.transposed(), rows, terms, to, scales, space);
        } else {
            long plain = space.take((long) WIDTH * depth);
            for (long row = 0; row < rows; row += WIDTH) {
                int count = (int) Math.min(WIDTH, rows - row);
                Vectors.fill(scales + 4 * row, 0, WIDTH);
                Vectors.fill(plain + (long) count * depth, 0, (WIDTH - count) * (depth / 4));
                writeRows(source.from(row, 0), count, terms, plain, scales + 4 * row, space);
                Transpose.floats(plain, depth, WIDTH, depth / 4, to + row * depth, 4L * WIDTH);
            }
        }
        space.rewind(mark);
    }

    private static long padded(Matrix source, long row, int n, int length, long tile, Workspace space) {
        if (n > 0) {
            source.readInto(row, n, tile, space);
        }
        Vectors.fill(tile + 4L * n, 0, length - n);
        return tile;
    }

    /** Writes panels from a matrix that has a row for each term. */
    private void writeAcross(Matrix source, int lanes, int terms, long to, long scales, Workspace space) {
        int length = Simd.roundUp(lanes, WIDTH);
        long step = 4L * (length + 16);
        long tiles = space.take(4 * step);
        long inverses = space.floats(length);
        Vectors.fill(inverses, 0, length);
        for (int term = 0; term < terms; term++) {
            raiseMagnitudes(inverses, read(source, term, terms, lanes, tiles, space), length);
        }
        for (int lane = 0; lane < length; lane++) {
            float scale = scale(Raw.getInt(inverses, lane), largest);
            Raw.setFloat(scales, lane, scale);
            Raw.setFloat(inverses, lane, 1 / scale);
        }
        for (int term = 0; term < depth; term += 4) {
            writeWords(
                    read(source, term, terms, lanes, tiles, space),
                    read(source, term + 1, terms, lanes, tiles + step, space),
                    read(source, term + 2, terms, lanes, tiles + 2 * step, space),
                    read(source, term + 3, terms, lanes, tiles + 3 * step, space),
                    inverses,
                    PIVOT + offset,
                    to + (long) term * WIDTH,
                    (long) WIDTH * depth,
                    length);
        }
    }

    private static long read(Matrix source, int term, int terms, int lanes, long tile, Workspace space) {
        return term < terms && lanes % WIDTH == 0
                ? source.read(term, lanes, tile, space)
                : padded(source, term, term < terms ? lanes : 0, Simd.roundUp(lanes, WIDTH), tile, space);
    }

    private static int largestMagnitude(long values, int n) {
        IntVector largest = IntVector.zero(INTS);
        for (int i = 0; i < n; i += LANES) {
            largest = largest.max(loadBits(values, i).and(Integer.MAX_VALUE));
        }
        return largest.reduceLanes(MAX);
    }

    private static void raiseMagnitudes(long largest, long values, int n) {
        for (int i = 0; i < n; i += LANES) {
            storeBits(largest, i, loadBits(largest, i).max(loadBits(values, i).and(Integer.MAX_VALUE)));
        }
    }

    /** May write over the values, and up to a vector past the last byte. */
    private static void writeBytes(long values, float inverse, float pivot, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            IntCodec.storeBytes(
                    to, i, load(values, i).fma(splat(inverse), splat(pivot)).reinterpretAsInts());
        }
    }

    private static void writeWords(
            long a, long b, long c, long d, long inverses, float pivot, long to, long panelBytes, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector inverse = load(inverses, i);
            IntVector low = lowByte(a, i, inverse, pivot)
                    .or(lowByte(b, i, inverse, pivot).lanewise(LSHL, 8));
            IntVector high = lowByte(c, i, inverse, pivot)
                    .or(lowByte(d, i, inverse, pivot).lanewise(LSHL, 8));
            storeBits(to + (i >>> 6) * panelBytes, i & (WIDTH - 1), low.or(high.lanewise(LSHL, 16)));
        }
    }

    @Inline
    private static IntVector lowByte(long values, int index, FloatVector inverse, float pivot) {
        return load(values, index)
                .fma(inverse, splat(pivot))
                .reinterpretAsInts()
                .and(0xFF);
    }
}
