package dev.mezzo.kernels.internal.matmul;

import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.VECTOR_BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.parallel.Primer;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.Map;
import java.util.Objects;
import java.util.function.ObjLongConsumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import jdk.incubator.vector.FloatVector;

/**
 * The dot products of a few vectors with many rows, which are read once, as they are stored. Each product is summed in
 * 16 logical lanes, whatever the vector width, and then neighbouring lanes are added until one is left.
 */
final class Dots {
    static final int STEP = 16;

    /** The most terms that go into one set of lanes. */
    static final int DEPTH = 2048;

    /** Rows are taken from this many places at once. The places lie far apart, so that the CPU prefetches each as a stream. */
    private static final int STREAMS = 4;

    /** The vectors that share each load of a row. */
    private static final int SHARING = 4;

    /** Streams of so many elements are a sign of more to come. */
    private static final int WORTH_PRIMING = 1 << 14;

    private static final boolean MANY_REGISTERS = LANES != 8;
    private static final int LANE_BYTES = 4 * STEP;
    private static final FloatVector EVEN_LANES = FloatVector.zero(FLOATS).addIndex(2);
    private static final FloatVector ODD_LANES = EVEN_LANES.add(1);

    private static final Map<LoadConversion, Primer> OF_ONE =
            primers((reading, zeros) -> ofOne(reading, zeros, zeros, 0, 0, 8 * STEP, zeros, 0));
    private static final Map<LoadConversion, Primer> OF_FOUR =
            primers((reading, zeros) -> ofFour(reading, zeros, 0, zeros, 0, 0, 8 * STEP, zeros, 0));

    private final Workspace space;
    private final int count;
    private final int stride;

    /** The rows of each stream whose lanes are added up together. */
    private final int group;

    private final long vectors;
    private final long widened;
    private final long lanes;

    private Dots(int count, int depth, Workspace space) {
        this.space = space;
        this.count = count;
        this.stride = Simd.roundUp(depth, STEP) + STEP;
        this.group = Math.max(2, 32 / count);
        this.vectors = space.floats((long) Simd.roundUp(count, SHARING) * stride);
        this.widened = space.floats((long) STREAMS * stride);
        this.lanes = space.take((long) Simd.roundUp(count, SHARING) * STREAMS * group * LANE_BYTES);
    }

    private static Map<LoadConversion, Primer> primers(ObjLongConsumer<LoadConversion> call) {
        return Stream.of(LoadConversion.values())
                .collect(Collectors.toMap(
                        reading -> reading, reading -> new Primer(zeros -> call.accept(reading, zeros))));
    }

    /** Writes to {@code sums[i][j]}, which are zero, the product of row i of {@code few} with row j of {@code many}. */
    static void write(Matrix few, int count, Matrix many, int rows, long inner, Matrix sums, Workspace space) {
        Dots dots = new Dots(count, (int) Math.min(inner, DEPTH), space);
        long block = inner <= DEPTH ? sums.address() : space.take(count * sums.rowStep());
        for (long start = 0; start < inner; start += DEPTH) {
            int depth = (int) Math.min(DEPTH, inner - start);
            dots.pack(few.from(0, start), count, depth, dots.vectors);
            for (int i = count; i % SHARING != 0 && count > 1; i++) {
                Vectors.fill(dots.vectors + 4L * dots.stride * i, 0, Simd.roundUp(depth, STEP));
            }
            int each = rows / STREAMS;
            dots.streams(many.from(0, start), each, each, depth, block, sums.rowStep());
            dots.streams(
                    many.from((long) each * STREAMS, start),
                    rows % STREAMS,
                    0,
                    depth,
                    block + 4L * each * STREAMS,
                    sums.rowStep());
            for (int i = 0; i < count && block != sums.address(); i++) {
                Vectors.add(sums.row(i), sums.row(i), block + i * sums.rowStep(), rows);
            }
        }
    }

    private void pack(Matrix source, int rows, int depth, long to) {
        GemmPacking.packRows(source, rows, depth, to, stride, space);
        for (int row = 0; row < rows && depth % STEP != 0; row++) {
            Vectors.fill(to + 4L * (stride * row + depth), 0, STEP);
        }
    }

    /** Takes {@code length} rows from each stream. Streams that start 0 rows apart are one. */
    private void streams(Matrix many, int length, int apart, int depth, long out, long outStep) {
        // A row that is used many times is widened only once.
        LoadConversion direct =
                depth % STEP == 0 && (count <= SHARING || many.reading() == LoadConversion.F32) ? many.reading() : null;
        LoadConversion reading = direct == null ? LoadConversion.F32 : direct;
        if (length * depth >= WORTH_PRIMING) {
            Objects.requireNonNull((count == 1 ? OF_ONE : OF_FOUR).get(reading)).prime();
        }
        long streamStep = direct == null ? 4L * stride : apart * many.rowStep();
        long toStream = (long) group * LANE_BYTES;
        long toVector = STREAMS * toStream;
        int padded = Simd.roundUp(depth, STEP);
        for (int first = 0; first < length; first += group) {
            int taken = Math.min(group, length - first);
            for (int row = 0; row < taken; row++) {
                long rows = direct == null ? widened : many.row(first + row);
                if (direct == null) {
                    pack(many.from(first + row, 0).everyNthRow(apart), STREAMS, depth, widened);
                }
                long to = lanes + (long) row * LANE_BYTES;
                for (int lane = 0; lane < STEP && count == 1; lane += 2 * LANES) {
                    ofOne(reading, vectors, rows, streamStep, lane, padded, to + 4L * lane, toStream);
                }
                for (int i = 0; i < count && count > 1; i += SHARING) {
                    for (int stream = 0; stream < STREAMS; stream += MANY_REGISTERS ? 4 : 2) {
                        for (int lane = 0; lane < STEP; lane += LANES) {
                            ofFour(
                                    reading,
                                    vectors + 4L * stride * i,
                                    4L * stride,
                                    rows + stream * streamStep,
                                    streamStep,
                                    lane,
                                    padded,
                                    to + i * toVector + stream * toStream + 4L * lane,
                                    toStream);
                        }
                    }
                }
            }
            addNeighbours(lanes, count * STREAMS * group);
            for (int i = 0; i < count; i++) {
                Runs.copy(
                        lanes + 4L * STREAMS * group * i,
                        4L * group,
                        out + i * outStep + 4L * first,
                        4L * apart,
                        apart == 0 ? 1 : STREAMS,
                        4 * taken);
            }
        }
    }

    /** Sums two vectors' worth of lanes, or all 16, of one vector times four rows. */
    @PerConstant
    private static void ofOne(
            LoadConversion reading, long vector, long row, long rowStep, int lane, int depth, long to, long toStep) {
        FloatVector zero = FloatVector.zero(FLOATS);
        FloatVector low0 = zero, low1 = zero, low2 = zero, low3 = zero;
        FloatVector high0 = zero, high1 = zero, high2 = zero, high3 = zero;
        for (int p = lane; p < depth; p += STEP) {
            FloatVector x = load(vector, p);
            low0 = LoadConversion.load(reading, row, p).fma(x, low0);
            low1 = LoadConversion.load(reading, row + rowStep, p).fma(x, low1);
            low2 = LoadConversion.load(reading, row + 2 * rowStep, p).fma(x, low2);
            low3 = LoadConversion.load(reading, row + 3 * rowStep, p).fma(x, low3);
            if (LANES < STEP) {
                x = load(vector, p + LANES);
                high0 = LoadConversion.load(reading, row, p + LANES).fma(x, high0);
                high1 = LoadConversion.load(reading, row + rowStep, p + LANES).fma(x, high1);
                high2 = LoadConversion.load(reading, row + 2 * rowStep, p + LANES)
                        .fma(x, high2);
                high3 = LoadConversion.load(reading, row + 3 * rowStep, p + LANES)
                        .fma(x, high3);
            }
        }
        storeRow(to, toStep, low0, low1, low2, low3);
        if (LANES < STEP) {
            storeRow(to + VECTOR_BYTES, toStep, high0, high1, high2, high3);
        }
    }

    /** Sums one vector's worth of lanes of four vectors times four rows, or times two where registers are few. */
    @PerConstant
    private static void ofFour(
            LoadConversion reading,
            long vector,
            long vectorStep,
            long row,
            long rowStep,
            int lane,
            int depth,
            long to,
            long toStep) {
        FloatVector zero = FloatVector.zero(FLOATS);
        FloatVector a0 = zero, a1 = zero, a2 = zero, a3 = zero;
        FloatVector b0 = zero, b1 = zero, b2 = zero, b3 = zero;
        FloatVector c0 = zero, c1 = zero, c2 = zero, c3 = zero;
        FloatVector d0 = zero, d1 = zero, d2 = zero, d3 = zero;
        // The depth is whole steps. C2 does not count a loop that ends on "!=". It would split a counted
        // one in three, and on AVX2 keep one of the sums on the stack.
        int p = lane;
        do {
            FloatVector a = load(vector, p);
            FloatVector b = load(vector + vectorStep, p);
            FloatVector c = load(vector + 2 * vectorStep, p);
            FloatVector d = load(vector + 3 * vectorStep, p);
            FloatVector w = LoadConversion.load(reading, row, p);
            a0 = a.fma(w, a0);
            b0 = b.fma(w, b0);
            c0 = c.fma(w, c0);
            d0 = d.fma(w, d0);
            w = LoadConversion.load(reading, row + rowStep, p);
            a1 = a.fma(w, a1);
            b1 = b.fma(w, b1);
            c1 = c.fma(w, c1);
            d1 = d.fma(w, d1);
            if (MANY_REGISTERS) {
                w = LoadConversion.load(reading, row + 2 * rowStep, p);
                a2 = a.fma(w, a2);
                b2 = b.fma(w, b2);
                c2 = c.fma(w, c2);
                d2 = d.fma(w, d2);
                w = LoadConversion.load(reading, row + 3 * rowStep, p);
                a3 = a.fma(w, a3);
                b3 = b.fma(w, b3);
                c3 = c.fma(w, c3);
                d3 = d.fma(w, d3);
            }
            p += STEP;
        } while (p != depth + lane);
        storeSome(to, toStep, a0, a1, a2, a3);
        storeSome(to + STREAMS * toStep, toStep, b0, b1, b2, b3);
        storeSome(to + 2 * STREAMS * toStep, toStep, c0, c1, c2, c3);
        storeSome(to + 3 * STREAMS * toStep, toStep, d0, d1, d2, d3);
    }

    @Inline
    private static void storeRow(long to, long step, FloatVector a, FloatVector b, FloatVector c, FloatVector d) {
        store(to, 0, a);
        store(to + step, 0, b);
        store(to + 2 * step, 0, c);
        store(to + 3 * step, 0, d);
    }

    @Inline
    private static void storeSome(long to, long step, FloatVector a, FloatVector b, FloatVector c, FloatVector d) {
        store(to, 0, a);
        store(to + step, 0, b);
        if (MANY_REGISTERS) {
            store(to + 2 * step, 0, c);
            store(to + 3 * step, 0, d);
        }
    }

    /** Leaves the sum of each set of lanes at the front. */
    private static void addNeighbours(long lanes, int sets) {
        for (int n = sets * STEP / 2; n >= sets; n /= 2) {
            for (int i = 0; i < n; i += LANES) {
                FloatVector first = load(lanes, 2 * i);
                FloatVector second = load(lanes, 2 * i + LANES);
                store(lanes, i, EVEN_LANES.selectFrom(first, second).add(ODD_LANES.selectFrom(first, second)));
            }
        }
    }
}
