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

    /** For int4, the bits of the largest magnitude among each block's negative values. */
    private final long negatives;

    private final long quotients;
    private final long noise;

    /** Rounding always saturates here. */
    public Quantizer(ScaledMatrix out, Rounding rounding, Workspace space) {
        this.out = out;
        this.rounding = rounding.saturating();
        this.space = space;
        this.blocks = space.floats(SPAN);
        this.negatives = space.floats(SPAN);
        this.quotients = space.floats(TILE + 2L * LANES);
        this.noise = space.floats(TILE);
    }

    /** Reads an operand of as many elements in row-major order, and tells whether all scales are finite. */
    public static boolean fill(ScaledMatrix out, Operand in, Rounding rounding) {
        return fill(out, in, rounding, false);
    }

    /** Writes only the codes, to nearest, for the scales that the matrix has. */
    public static void fillCodes(ScaledMatrix out, Operand in) {
        fill(out, in, Rounding.NEAREST_EVEN, true);
    }

    private static boolean fill(ScaledMatrix out, Operand in, Rounding rounding, boolean keepsScales) {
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
                if (!quantizer.fillSpan(
                        in, down * out.blockRows, first, Math.min(span, out.columns - first), tile, keepsScales)) {
                    finite.set(false);
                }
            }
        });
        return finite.get();
    }

    private boolean fillSpan(Operand in, long firstRow, long first, long length, long tile, boolean keepsScales) {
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
            if (pass == 0) {
                finite = keepsScales || chooseScales(firstRow, first, length);
                readScales(firstRow, first, length);
            }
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
        readScales(0, column, n);
        encode(values, 0, column, 0, n, neverZero ? Float.floatToRawIntBits(0x1p-9f) : Integer.MIN_VALUE);
    }

    private void clear(long length) {
        int count = (int) Math.ceilDiv(length, out.blockColumns);
        Vectors.fill(blocks, 0, count);
        Vectors.fill(negatives, 0, count);
    }

    /** {@code done} counts the columns of the span before these. */
    private void measure(long values, long done, int n) {
        int block = (int) Layout.quotient(done, out.blockColumns);
        for (int i = 0; i < n; block++) {
            int end = (int) Math.min(n, (block + 1L) * out.blockColumns - done);
            Raw.setInt(
                    blocks,
                    block,
                    Math.max(Raw.getInt(blocks, block), largestBits(values + 4L * i, end - i, MAGNITUDE, 0)));
            if (out.code == Code.INT4) {
                int negative = largestBits(values + 4L * i, end - i, -1, Integer.MIN_VALUE);
                Raw.setInt(negatives, block, Math.max(Raw.getInt(negatives, block), negative));
            }
            i = end;
        }
    }

    /** Compares some bits of each value, of which some are flipped. NaN is the largest of all. */
    private static int largestBits(long values, int n, int kept, int flipped) {
        IntVector largest = IntVector.zero(INTS);
        IntVector places = largest.addIndex(1);
        for (int i = 0; i < n; i += LANES) {
            largest = largest.max(
                    loadBits(values, i).and(kept).lanewise(XOR, flipped).blend(0, places.compare(GE, n - i)));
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
            } else if (out.code == Code.INT4) {
                short scale = halfScaleFor(largest);
                finite &= !Float.isNaN(Float.float16ToFloat(scale));
                Raw.setShort(
                        stored, block, Raw.getFloat(negatives, block) < largest ? (short) (scale | 0x8000) : scale);
            } else {
                Raw.setFloat(stored, block, scaleFor(largest, out.code.largest));
            }
        }
        return finite;
    }

    private void readScales(long row, long first, long length) {
        long stored = out.scaleAt(row, first);
        for (int block = (int) Math.ceilDiv(length, out.blockColumns) - 1; block >= 0; block--) {
            Raw.setFloat(blocks, block, out.scale(stored, block));
        }
    }

    /** A subnormal scale is rounded up, since the nearest could clip much. One that f16 cannot hold is NaN. */
    private static short halfScaleFor(float largest) {
        short bits = Float.floatToFloat16(largest / 8);
        float scale = Float.float16ToFloat(bits);
        return (short) (!Float.isFinite(scale) ? 0x7E00 : scale < 0x1p-14f && scale * 8 < largest ? bits + 1 : bits);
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
        if (out.code.isNibbles()) {
            Raw.setFloat(quotients, n, 0);
            pairUp(quotients, (n + 1) / 2);
        }
        Codec.narrow(
                Domain.FLOAT, quotients, out.code.stored, to, (int) out.code.bytes(n), Rounding.NEAREST_EVEN, 0, space);
    }

    /** Rounds each quotient to odd, which keeps a trace of what was lost, so that the next rounding sees no false tie. */
    private static void divide(long to, long values, float scale, int leastBits, int n) {
        // The remainder is exact unless it underflows. Under a scale of zero or NaN, every code is zero.
        float size = Math.abs(scale);
        float boost = size < 0x1p-60f ? 0x1p64f : 1;
        float divisor = size > 0 ? size * boost : 1;
        float factor = scale < 0 ? -boost : boost;
        int kept = Float.isNaN(scale) ? 0 : size == 0 ? Integer.MIN_VALUE : -1;
        for (int i = 0; i < n; i += LANES) {
            FloatVector x = loadBits(values, i).and(kept).reinterpretAsFloats().mul(factor);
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
            FloatVector scaled = Vectors.magnitudeAtMost(bits, code == Code.INT8 ? 127 : code == Code.INT4 ? 8 : 6)
                    .mul(1 << POINT);
            IntVector whole = (IntVector) scaled.convertShape(F2I, Simd.INTS, 0);
            IntVector lost = scaled.reinterpretAsInts()
                    .sub(whole.convertShape(I2F, Simd.FLOATS, 0).reinterpretAsInts())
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
            store(quotients, i, (FloatVector)
                    (code == Code.INT4 ? signed.min(7).add(8) : signed).convertShape(I2F, Simd.FLOATS, 0));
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
