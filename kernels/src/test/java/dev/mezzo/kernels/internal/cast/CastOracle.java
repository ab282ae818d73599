package dev.mezzo.kernels.internal.cast;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import java.math.BigDecimal;
import java.math.BigInteger;

/**
 * What a cast must give, found by searching a {@link Ladder} with exact comparisons. An element of any dtype is its
 * bits, zero-extended to a long.
 */
final class CastOracle {
    /** Stands for every NaN. */
    static final long NAN = -1;

    private CastOracle() {}

    /**
     * Where a finite value lies on a ladder: on the rung {@code below} if it is exact, and else above it, with
     * {@code side} the sign of its distance from the midpoint.
     */
    record Place(long sign, long below, boolean exact, int side) {}

    static long mask(DType dtype, long bits) {
        return bits & (-1L >>> (Long.SIZE - Byte.SIZE * dtype.byteSize()));
    }

    static long canonical(DType dtype, long bits) {
        return dtype.isFloating() && Ladder.of(dtype).isNaN(bits) ? NAN : bits;
    }

    static long whole(DType dtype, long bits) {
        int unused = Long.SIZE - Byte.SIZE * dtype.byteSize();
        return dtype == DType.BOOL ? Long.signum(bits) : dtype == DType.U8 ? bits : bits << unused >> unused;
    }

    static boolean isFinite(DType dtype, long bits) {
        return !dtype.isFloating() || Double.isFinite(Ladder.of(dtype).value(bits));
    }

    static BigDecimal exact(DType dtype, long bits) {
        return dtype.isFloating()
                ? new BigDecimal(Ladder.of(dtype).value(bits))
                : BigDecimal.valueOf(whole(dtype, bits));
    }

    /** The canonical result of one input; {@code away} is the outcome of a stochastic rounding's draw. */
    interface Answer {
        long under(Rounding rounding, boolean away);

        default boolean allows(Rounding rounding, long result) {
            return result == under(rounding, false) || result == under(rounding, true);
        }
    }

    static long cast(DType from, long bits, DType to, Rounding rounding, boolean away) {
        return answer(from, bits, to).under(rounding, away);
    }

    static Answer answer(DType from, long bits, DType to) {
        if (!to.isFloating()) {
            long result = from == to ? bits : toWhole(from, bits, to);
            return (_, _) -> result;
        }
        Ladder ladder = Ladder.of(to);
        if (!isFinite(from, bits)) {
            double value = Ladder.of(from).value(bits);
            return (rounding, _) -> {
                long code = rounding.saturates() ? ladder.largest() : ladder.overflow();
                return Double.isNaN(value) ? NAN : canonical(to, code | (value < 0 ? ladder.sign() : 0));
            };
        }
        Place place = place(from, bits, to);
        return (rounding, away) -> {
            boolean up = switch (rounding.mode()) {
                case NEAREST_EVEN -> place.side > 0 || (place.side == 0 && place.below % 2 == 1);
                case TOWARD_ZERO -> false;
                case STOCHASTIC -> away && !place.exact;
            };
            boolean staysFinite = rounding.saturates() || rounding.mode() == Rounding.Mode.TOWARD_ZERO;
            long code = Math.min(place.below + (up ? 1 : 0), staysFinite ? ladder.largest() : ladder.overflow());
            return canonical(to, code | place.sign);
        };
    }

    static Place place(DType from, long bits, DType to) {
        Ladder ladder = Ladder.of(to);
        double value = from.isFloating() ? Ladder.of(from).value(bits) : (double) whole(from, bits);
        double magnitude = Math.abs(value);
        long sign = Math.copySign(1, value) < 0 ? ladder.sign() : 0;
        if (from == DType.I64 && magnitude >= 0x1p53) {
            return placeExactly(ladder, sign, exact(from, bits).abs());
        }
        long below = ladder.highest(rung -> rung <= magnitude);
        if (below == ladder.overflow() || ladder.rung(below) == magnitude) {
            return new Place(sign, below, true, -1);
        }
        // The target is f32 or narrower here, so a double holds the midpoint.
        return new Place(
                sign, below, false, Double.compare(magnitude, (ladder.rung(below) + ladder.rung(below + 1)) / 2));
    }

    private static Place placeExactly(Ladder ladder, long sign, BigDecimal magnitude) {
        long below = ladder.highest(
                rung -> rung <= 0x1p53 || (rung < 0x1p64 && new BigDecimal(rung).compareTo(magnitude) <= 0));
        if (below == ladder.overflow()) {
            return new Place(sign, below, true, -1);
        }
        BigDecimal down = magnitude.subtract(new BigDecimal(ladder.rung(below)));
        BigDecimal up = new BigDecimal(ladder.rung(below + 1)).subtract(magnitude);
        return new Place(sign, below, down.signum() == 0, down.compareTo(up));
    }

    private static long toWhole(DType from, long bits, DType to) {
        if (!from.isFloating()) {
            return to == DType.BOOL ? (bits == 0 ? 0 : 1) : mask(to, whole(from, bits));
        }
        double value = Ladder.of(from).value(bits);
        if (to == DType.BOOL) {
            return value == 0 ? 0 : 1;
        }
        long most = to == DType.U8 ? 255 : mask(to, -1) >>> 1;
        long least = to == DType.U8 ? 0 : -most - 1;
        if (Double.isNaN(value) || Math.abs(value) < 1) {
            return 0;
        }
        if (Math.abs(value) > 0x1p64) {
            return mask(to, value > 0 ? most : least);
        }
        BigInteger truncated = new BigDecimal(value).toBigInteger();
        return mask(
                to,
                truncated
                        .min(BigInteger.valueOf(most))
                        .max(BigInteger.valueOf(least))
                        .longValueExact());
    }
}
