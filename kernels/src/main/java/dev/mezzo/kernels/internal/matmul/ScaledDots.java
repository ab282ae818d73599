package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static jdk.incubator.vector.VectorOperators.LSHR;

import dev.mezzo.kernels.internal.cast.Code;
import dev.mezzo.kernels.internal.cast.IntCodec;
import dev.mezzo.kernels.internal.cast.ScaledMatrix;
import dev.mezzo.kernels.internal.parallel.Primer;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/**
 * The dot products of one vector with the rows of a {@link ScaledMatrix}, which is all that decoding a token does. Codes
 * are multiplied as they are loaded, and scaled in runs of 32. The sums run in the 16 logical lanes of {@link Dots}.
 */
final class ScaledDots {
    private static final int RUN = 2 * Dots.STEP;
    private static final int STREAMS = 4;

    /** The rows of each stream whose lanes are added up together. */
    private static final int GROUP = 32;

    private static final int LANE_BYTES = 4 * Dots.STEP;
    private static final int WORTH_PRIMING = 1 << 16;
    private static final Map<Code, Primer> PRIMERS = Stream.of(Code.values())
            .collect(Collectors.toMap(
                    code -> code,
                    code -> new Primer(
                            zeros -> sum(code, zeros, zeros, 0, zeros, zeros, zeros, zeros, 5, 0, 4 * RUN, zeros))));

    private ScaledDots() {}

    /** Tells whether each run has one scale. */
    static boolean serves(ScaledMatrix many) {
        return many.shift >= 0;
    }

    /** Adds to the row {@code sums} the products of a vector with some rows. */
    static void add(Matrix vector, ScaledMatrix many, long firstRow, int rows, long sums, Workspace space) {
        if (rows * many.columns >= WORTH_PRIMING) {
            Objects.requireNonNull(PRIMERS.get(many.code)).prime();
        }
        long x = space.floats(Dots.DEPTH + RUN);
        long lanes = space.take(STREAMS * GROUP * LANE_BYTES);
        long block = space.floats(rows);
        // Each stream runs on into the next, so that the last one ends with the last row.
        int apart = rows / STREAMS;
        int length = rows - (STREAMS - 1) * apart;
        for (long start = 0; start < many.columns; start += Dots.DEPTH) {
            int depth = (int) Math.min(Dots.DEPTH, many.columns - start);
            pack(vector.from(0, start), depth, many.code, x, space);
            long codeStep = many.codeAt(apart, 0) - many.codeAt(0, 0);
            for (int first = 0; first < length; first += GROUP) {
                int taken = Math.min(GROUP, length - first);
                for (int i = 0; i < taken; i++) {
                    long row = firstRow + first + i;
                    for (int lane = 0; lane < Dots.STEP; lane += LANES) {
                        sum(
                                many.code,
                                x,
                                many.codeAt(row, start),
                                codeStep,
                                many.scaleAt(row, start),
                                many.scaleAt(row + apart, start),
                                many.scaleAt(row + 2L * apart, start),
                                many.scaleAt(row + 3L * apart, start),
                                many.shift,
                                lane,
                                depth,
                                lanes + (long) i * LANE_BYTES + 4L * lane);
                    }
                }
                Dots.addNeighbours(lanes, STREAMS * GROUP);
                Runs.copy(lanes, 4L * GROUP, block + 4L * first, 4L * apart, apart == 0 ? 1 : STREAMS, 4 * taken);
            }
            Vectors.add(sums, sums, block, rows);
        }
    }

    /** Fills up the last run with zeros. Beside nibbles, each run has its even elements first, as the bytes give them. */
    private static void pack(Matrix vector, int depth, Code code, long to, Workspace space) {
        vector.readInto(0, depth, to, space);
        Vectors.fill(to + 4L * depth, 0, RUN);
        if (code == Code.MXFP4) {
            long sorted = space.floats(Dots.DEPTH + RUN);
            sortByParity(to, sorted, Simd.roundUp(depth, RUN) / 2);
            Vectors.copy(to, sorted, Simd.roundUp(depth, RUN));
        }
    }

    private static void sortByParity(long from, long to, int pairs) {
        for (int i = 0; i < pairs; i += LANES) {
            FloatVector first = load(from, 2 * i);
            FloatVector second = load(from, 2 * i + LANES);
            int place = i + (i & -Dots.STEP);
            store(to, place, Dots.EVEN_LANES.selectFrom(first, second));
            store(to, place + Dots.STEP, Dots.ODD_LANES.selectFrom(first, second));
        }
    }

    /** Sums one vector's worth of lanes of four rows. */
    @PerConstant
    private static void sum(
            Code code,
            long x,
            long codes,
            long step,
            long scalesA,
            long scalesB,
            long scalesC,
            long scalesD,
            int shift,
            int lane,
            int depth,
            long to) {
        FloatVector zero = FloatVector.zero(FLOATS);
        FloatVector a = zero, b = zero, c = zero, d = zero;
        for (int p = 0; p < depth; p += RUN) {
            // The scales come first: after the vector operations, C2 would no longer inline their loads.
            int block = p >>> shift;
            float ofA = Code.scale(code, scalesA, block);
            float ofB = Code.scale(code, scalesB, block);
            float ofC = Code.scale(code, scalesC, block);
            float ofD = Code.scale(code, scalesD, block);
            FloatVector first = load(x + 4L * lane, p);
            FloatVector second = load(x + 4L * (lane + Dots.STEP), p);
            a = products(code, codes + lane, p, first, second).fma(Simd.splat(ofA), a);
            b = products(code, codes + lane + step, p, first, second).fma(Simd.splat(ofB), b);
            c = products(code, codes + lane + 2 * step, p, first, second).fma(Simd.splat(ofC), c);
            d = products(code, codes + lane + 3 * step, p, first, second).fma(Simd.splat(ofD), d);
        }
        store(to, 0, a);
        store(to + GROUP * LANE_BYTES, 0, b);
        store(to + 2 * GROUP * LANE_BYTES, 0, c);
        store(to + 3 * GROUP * LANE_BYTES, 0, d);
    }

    @Inline
    private static FloatVector products(Code code, long codes, int p, FloatVector first, FloatVector second) {
        if (code == Code.MXFP4) {
            IntVector bytes = IntCodec.loadBytes(codes, p >> 1);
            return Code.ofNibbles(bytes)
                    .fma(first, Code.ofNibbles(bytes.lanewise(LSHR, 4)).mul(second));
        }
        return Code.ofBytes(code, codes, p)
                .fma(first, Code.ofBytes(code, codes + Dots.STEP, p).mul(second));
    }
}
