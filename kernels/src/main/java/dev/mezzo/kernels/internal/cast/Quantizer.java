package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.F2I;
import static jdk.incubator.vector.VectorOperators.GE;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.MAX;
import static jdk.incubator.vector.VectorOperators.NE;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.concurrent.atomic.AtomicBoolean;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/**
 * One thread's work of filling a {@link ScaledMatrix}. A block's scale follows from its largest magnitude, and each code
 * is the exact quotient of its value and that scale, rounded once. A block that is not finite gets the scale NaN.
 */
public final class Quantizer {
    private static final int MAGNITUDE = 0x7FFFFFFF;

    /** The fraction bits of a quotient in fixed point. */
    private static final int POINT = 23;

    /** The columns that one thread takes at once, unless a block has more. */
    private static final int SPAN = 4 * TILE;

    private static final FloatVector EVEN_LANES = FloatVector.zero(Simd.FLOATS).addIndex(2);
    private static final FloatVector ODD_LANES = EVEN_LANES.add(1);

    private final ScaledMatrix out;
    private final Rounding rounding;
    private final Workspace space;

    /** For each block of the span, the bits of its largest magnitude, and then its scale. */
    private final long blocks;

    private final long quotients;
    private final long noise;

    /** Rounding always saturates here. */
    public Quantizer(ScaledMatrix out, Rounding rounding, Workspace space) {
        this.out = out;
        this.rounding = rounding.saturating();
        this.space = space;
        this.blocks = space.floats(SPAN);
        this.quotients = space.floats(TILE + 2L * LANES);
        this.noise = space.floats(TILE);
    }

    /** Reads an operand of as many elements in row-major order, and tells whether all were finite. */
    public static boolean fill(ScaledMatrix out, Operand in, Rounding rounding) {
        long span = Math.max(SPAN / out.blockColumns, 1) * out.blockColumns;
        long spans = Math.ceilDiv(out.columns, span);
        AtomicBoolean finite = new AtomicBoolean(true);
        long cost = 4 * out.blockRows * Math.min(span, out.columns);
        Workers.split(Math.ceilDiv(out.rows, out.blockRows) * spans, cost, (from, to, space) -> {
            Quantizer quantizer = new Quantizer(out, rounding, space);
            long tile = space.floats(TILE);
            for (long item = from; item < to; item++) {
                long down = Layout.quotient(item, spans);
                long first = (item - down * spans) * span;
                if (!quantizer.fillSpan(in, down * out.blockRows, first, Math.min(span, out.columns - first), tile)) {
                    finite.set(false);
                }
            }
        });
        return finite.get();
    }

    private boolean fillSpan(Operand in, long firstRow, long first, long length, long tile) {
        long endRow = Math.min(firstRow + out.blockRows, out.rows);
        boolean finite = true;
        long values = 0;
        clear(length);
        for (int pass = 0; pass < 2; pass++) {
            for (long row = firstRow; row < endRow; row++) {
                for (long done = 0; done < length; done += TILE) {
                    int n = (int) Math.min(TILE, length - done);
                    if (pass == 0 || length > TILE || out.blockRows > 1) {
                        values = in.read(Domain.FLOAT, row * out.columns + first + done, n, tile, space);
                    }
                    if (pass == 0) {
                        measure(values, done, n);
                    } else {
                        encode(values, row, first, done, n, Integer.MIN_VALUE);
                    }
                }
            }
            finite &= pass > 0 || chooseScales(firstRow, first, length);
        }
        return finite;
    }

    /**
     * Stores at most a tile of whole blocks of a matrix with one row. With {@code neverZero}, the values are not negative,
     * and the least code that they get is the smallest of E4M3.
     */
    public void write(long column, int n, long values, boolean neverZero) {
        clear(n);
        measure(values, 0, n);
        chooseScales(0, column, n);
        encode(values, 0, column, 0, n, neverZero ? Float.floatToRawIntBits(0x1p-9f) : Integer.MIN_VALUE);
    }

    private void clear(long length) {
        Vectors.fill(blocks, 0, (int) Math.ceilDiv(length, out.blockColumns));
    }

    /** {@code done} counts the columns of the span before these. */
    private void measure(long values, long done, int n) {
        int block = (int) Layout.quotient(done, out.blockColumns);
        for (int i = 0; i < n; block++) {
            int end = (int) Math.min(n, (block + 1L) * out.blockColumns - done);
            Raw.setInt(blocks, block, Math.max(Raw.getInt(blocks, block), largestBits(values + 4L * i, end - i)));
            i = end;
        }
    }

    /** NaN is the largest of all. */
    private static int largestBits(long values, int n) {
        IntVector largest = IntVector.zero(INTS);
        IntVector places = largest.addIndex(1);
        for (int i = 0; i < n; i += LANES) {
            largest = largest.max(loadBits(values, i).and(MAGNITUDE).blend(0, places.compare(GE, n - i)));
        }
        return largest.reduceLanes(MAX);
    }

    private boolean chooseScales(long row, long first, long length) {
        long stored = out.scaleAt(row, first);
        int count = (int) Math.ceilDiv(length, out.blockColumns);
        boolean finite = true;
        for (int block = 0; block < count; block++) {
            float largest = Raw.getFloat(blocks, block);
            finite &= Float.isFinite(largest);
            if (out.code.scale == DType.U8) {
                int biased = !Float.isFinite(largest)
                        ? 255
                        : Math.max(Math.getExponent(largest) - Math.getExponent(out.code.largest) + 127, 0);
                Raw.setByte(stored, block, (byte) biased);
            } else {
                Raw.setFloat(stored, block, scaleFor(largest, out.code.largest));
            }
            Raw.setFloat(blocks, block, Code.scale(out.code, stored, block));
        }
        return finite;
    }

    /** Where the nearest scale would clip the largest value, or make it infinite, its neighbour serves. */
    private static float scaleFor(float largest, float largestCode) {
        float scale = largest / largestCode;
        if (!Float.isFinite(largest)) {
            return Float.NaN;
        } else if (scale < Float.MIN_NORMAL && (double) scale * largestCode < largest) {
            return Math.nextUp(scale);
        }
        return Float.isFinite(scale * largestCode) ? scale : Math.nextDown(scale);
    }

    private void encode(long values, long row, long first, long done, int n, int leastBits) {
        int block = (int) Layout.quotient(done, out.blockColumns);
        for (int i = 0; i < n; block++) {
            int end = (int) Math.min(n, (block + 1L) * out.blockColumns - done);
            divide(quotients + 4L * i, values + 4L * i, Raw.getFloat(blocks, block), leastBits, end - i);
            i = end;
        }
        long index = row * out.columns + first + done;
        long to = out.codeAt(row, first + done);
        if (out.code.stored == DType.F8_E4M3) {
            Codec.narrow(Domain.FLOAT, quotients, DType.F8_E4M3, to, n, rounding, index, space);
            return;
        }
        boolean nearest = rounding.mode() == Rounding.Mode.NEAREST_EVEN;
        if (rounding.mode() == Rounding.Mode.STOCHASTIC) {
            BitCodec.drawNoise(rounding, index, noise, n);
        } else {
            Vectors.fill(noise, Float.intBitsToFloat(nearest ? MAGNITUDE : 0), n);
        }
        roundToCodes(out.code, quotients, noise, nearest ? 1 : 0, n);
        if (out.code == Code.MXFP4) {
            Raw.setFloat(quotients, n, 0);
            pairUp(quotients, (n + 1) / 2);
        }
        Codec.narrow(
                Domain.FLOAT, quotients, out.code.stored, to, (int) out.code.bytes(n), Rounding.NEAREST_EVEN, 0, space);
    }

    /** Rounds each quotient to odd, which keeps a trace of what was lost, so that the next rounding sees no false tie. */
    private static void divide(long to, long values, float scale, int leastBits, int n) {
        // The remainder is exact unless it underflows. Under a scale of zero or NaN, every code is zero.
        float boost = scale < 0x1p-60f ? 0x1p64f : 1;
        float divisor = scale > 0 ? scale * boost : 1;
        int kept = Float.isNaN(scale) ? 0 : -1;
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = loadBits(values, i).and(kept).reinterpretAsFloats().mul(boost);
            FloatVector quotient = x.div(divisor);
            FloatVector remainder = quotient.fma(splat(-divisor), x);
            IntVector bits = quotient.reinterpretAsInts();
            IntVector truncated =
                    bits.add(bits.lanewise(XOR, remainder.reinterpretAsInts()).lanewise(ASHR, 31));
            FloatVector odd = quotient.blend(truncated.or(1).reinterpretAsFloats(), remainder.compare(NE, 0f));
            storeBits(to, i, odd.reinterpretAsInts().max(leastBits));
        }
    }

    /**
     * Rounds in fixed point, after adding the noise as a fraction of a step, and {@code toEven} beside an odd code. The
     * codes of E2M1 are a function of its magnitudes in three straight pieces. The codes are written as f32.
     */
    @PerConstant
    private static void roundToCodes(Code code, long quotients, long noise, int toEven, int n) {
        for (int i = 0; i < n; i += LANES) {
            IntVector bits = loadBits(quotients, i);
            FloatVector scaled =
                    Vectors.magnitudeAtMost(bits, code == Code.INT8 ? 127 : 6).mul(1 << POINT);
            IntVector whole = (IntVector) scaled.convert(F2I, 0);
            IntVector lost = scaled.reinterpretAsInts()
                    .sub(whole.convert(I2F, 0).reinterpretAsInts())
                    .min(1);
            IntVector steps = whole.or(lost);
            if (code == Code.MXFP4) {
                steps = steps.add(steps)
                        .min(steps.add(2 << POINT))
                        .min(steps.lanewise(LSHR, 1).or(steps.and(1)).add(4 << POINT));
            }
            IntVector added = loadBits(noise, i)
                    .lanewise(LSHR, 32 - POINT)
                    .add(steps.lanewise(LSHR, POINT).and(toEven));
            IntVector magnitude = steps.add(added).lanewise(LSHR, POINT);
            IntVector sign = bits.lanewise(ASHR, 31);
            IntVector signed = code == Code.MXFP4
                    ? magnitude.or(sign.and(8))
                    : magnitude.lanewise(XOR, sign).sub(sign);
            store(quotients, i, (FloatVector) signed.convert(I2F, 0));
        }
    }

    private static void pairUp(long codes, int pairs) {
        for (int i = 0; i < pairs; i += LANES) {
            FloatVector first = load(codes, 2 * i);
            FloatVector second = load(codes, 2 * i + LANES);
            store(codes, i, ODD_LANES.selectFrom(first, second).mul(16).add(EVEN_LANES.selectFrom(first, second)));
        }
    }
}
