package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.simd.Simd.LONGS;
import static dev.mezzo.kernels.internal.simd.Simd.WIDE_LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.loadLongs;
import static dev.mezzo.kernels.internal.simd.Simd.storeDoubles;
import static dev.mezzo.kernels.internal.simd.Simd.storeLongs;
import static jdk.incubator.vector.VectorOperators.GT;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.LT;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.mezzo.core.internal.Noise;
import dev.mezzo.kernels.internal.cast.Fill;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.WideCodec;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Raw;
import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.LongVector;

/** The numbers of {@link Noise#bits} from {@code first} on, and the distributions that are made of them, over whole vectors. */
public record Draws(long seed, long first) {
    private static final int COST = 4;

    public long bitsAt(long index) {
        return Noise.bits(seed, first + index);
    }

    public void bits(Operand out) {
        Fill.with(out, Domain.LONG, COST, (tile, index, n, _) -> mix(tile, state(index), Noise.GAMMA, n));
    }

    /** Writes integers from {@code low} on, among {@code span} of them. The span is unsigned. */
    public void integers(Operand out, long low, long span) {
        Fill.with(out, Domain.LONG, COST, (tile, index, n, _) -> {
            mix(tile, state(index), Noise.GAMMA, n);
            for (int i = 0; i < n; i++) {
                Raw.setLong(tile, i, low + Math.unsignedMultiplyHigh(Raw.getLong(tile, i), span));
            }
        });
    }

    /** Writes values from {@code low} to {@code high}, kept from {@code least} to {@code most}. */
    public void uniform(Operand out, double low, double high, double least, double most) {
        Fill.with(out, Domain.DOUBLE, COST, (tile, index, n, _) -> {
            units(tile, index, 1, 0, n);
            affine(tile, high - low, low, n);
            limit(tile, least, most, n);
        });
    }

    /** Takes two numbers for each element, by the method of Box and Muller. */
    public void normal(Operand out, double mean, double deviation) {
        Fill.with(out, Domain.DOUBLE, 4 * COST, (radii, index, n, space) -> {
            long angles = space.tile(Domain.DOUBLE);
            units(radii, 2 * index, 2, 0, n);
            affine(radii, -1, 1, n);
            Elementary.log(radii, radii, n);
            units(angles, 2 * index + 1, 2, 0, n);
            affine(angles, 2 * Math.PI, 0, n);
            Elementary.sine(angles, angles, true, n);
            combine(radii, angles, mean, deviation, n);
        });
    }

    /** Writes exponential waiting times, none of which is infinite. */
    public void waits(Operand out) {
        Fill.with(out, Domain.DOUBLE, 2 * COST, (tile, index, n, _) -> {
            units(tile, index, 1, 1 << 11, n);
            Elementary.log(tile, tile, n);
            Doubles.apply(Basic.NEG, tile, tile, tile, tile, n);
        });
    }

    public void bernoulli(Operand out, double probability) {
        Fill.with(out, Domain.FLOAT, COST, (tile, index, n, _) -> chances(tile, index, probability, 1, n));
    }

    /** Writes a tile of f32 in which each element is {@code value} with the given probability, and else zero. */
    public void chances(long tile, long index, double probability, float value, int n) {
        long state = state(index);
        long threshold = (long) Math.ceil(probability * 0x1p53);
        long bits = Float.floatToRawIntBits(value);
        LongVector states = LongVector.zero(LONGS).addIndex(1).mul(Noise.GAMMA).add(state);
        for (int i = 0; i < n; i += WIDE_LANES) {
            LongVector fractions = mixed(states.add(i * Noise.GAMMA)).lanewise(LSHR, 11);
            WideCodec.storeInts(
                    tile, i, fractions.sub(threshold).lanewise(LSHR, 63).neg().and(bits));
        }
    }

    private long state(long index) {
        return seed + (first + index + 1) * Noise.GAMMA;
    }

    private static void mix(long tile, long state, long step, int n) {
        LongVector states = LongVector.zero(LONGS).addIndex(1).mul(step).add(state);
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeLongs(tile, i, mixed(states.add(i * step)));
        }
    }

    @Inline
    private static LongVector mixed(LongVector state) {
        LongVector z = state.lanewise(XOR, state.lanewise(LSHR, 30)).mul(Noise.FIRST_MIXER);
        z = z.lanewise(XOR, z.lanewise(LSHR, 27)).mul(Noise.SECOND_MIXER);
        return z.lanewise(XOR, z.lanewise(LSHR, 31));
    }

    /** Writes the upper 53 bits of every {@code stride}th number, with some bits set, as a fraction below 1. */
    private void units(long tile, long index, int stride, long set, int n) {
        mix(tile, state(index), stride * Noise.GAMMA, n);
        fractions(tile, set, n);
    }

    /** The first 52 bits go behind a one, and the last behind a number whose last place is 2^-64. */
    private static void fractions(long tile, long set, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            LongVector bits = loadLongs(tile, i).or(set);
            DoubleVector upper =
                    bits.lanewise(LSHR, 12).or(Double.doubleToRawLongBits(1)).reinterpretAsDoubles();
            DoubleVector last =
                    bits.and(1 << 11).or(Double.doubleToRawLongBits(0x1p-12)).reinterpretAsDoubles();
            storeDoubles(tile, i, upper.sub(1).add(last.sub(0x1p-12)));
        }
    }

    private static void affine(long tile, double factor, double offset, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            storeDoubles(tile, i, loadDoubles(tile, i).mul(factor).add(offset));
        }
    }

    private static void limit(long tile, double least, double most, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector x = loadDoubles(tile, i);
            storeDoubles(tile, i, x.blend(least, x.compare(LT, least)).blend(most, x.compare(GT, most)));
        }
    }

    private static void combine(long logarithms, long cosines, double mean, double deviation, int n) {
        for (int i = 0; i < n; i += WIDE_LANES) {
            DoubleVector radius = loadDoubles(logarithms, i).mul(-2).sqrt();
            storeDoubles(
                    logarithms,
                    i,
                    radius.mul(deviation).mul(loadDoubles(cosines, i)).add(mean));
        }
    }
}
