package dev.mezzo.kernels.internal.cast;

import dev.mezzo.core.DType;
import java.util.EnumMap;
import java.util.Map;
import java.util.function.DoublePredicate;
import java.util.function.LongToDoubleFunction;
import java.util.stream.DoubleStream;

/**
 * The non-negative values of a floating dtype in ascending order, where a value's position is its bit pattern. One
 * more rung follows the largest: the value that would come next if the format went on.
 */
record Ladder(long largest, long sign, boolean hasInfinity, LongToDoubleFunction rungs) {
    private static final Map<DType, Ladder> ALL = new EnumMap<>(Map.of(
            DType.F64, new Ladder(0x7FEFFFFFFFFFFFFFL, Long.MIN_VALUE, true, Double::longBitsToDouble),
            DType.F32, new Ladder(0x7F7FFFFF, 1L << 31, true, Ladder::floatRung),
            DType.F16, climb(0x1p-24, 1024, 65504, 0x8000, true),
            DType.BF16, climb(0x1p-133, 128, 0x1.FEp127, 0x8000, true),
            DType.F8_E4M3, climb(0x1p-9, 8, 448, 0x80, false),
            DType.F8_E5M2, climb(0x1p-16, 4, 57344, 0x80, true)));

    static Ladder of(DType dtype) {
        return ALL.get(dtype);
    }

    private static double floatRung(long code) {
        return code == 0x7F800000 ? 0x1p128 : Float.intBitsToFloat((int) code);
    }

    /** Counts up from zero, doubling the step at each power of two after the subnormals and the first binade. */
    private static Ladder climb(double smallest, int perBinade, double top, long sign, boolean hasInfinity) {
        double[] values = DoubleStream.iterate(0, v -> v + Math.max(smallest, powerOfTwoUpTo(v) / perBinade))
                .limit(sign)
                .toArray();
        int largest = 0;
        while (values[largest] < top) {
            largest++;
        }
        return new Ladder(largest, sign, hasInfinity, code -> values[(int) code]);
    }

    private static double powerOfTwoUpTo(double value) {
        return Math.scalb(1.0, Math.getExponent(value));
    }

    double rung(long code) {
        return rungs.applyAsDouble(code);
    }

    /** The code after the largest value: infinity, or NaN where there is none. */
    long overflow() {
        return largest + 1;
    }

    boolean isNaN(long bits) {
        return (bits & ~sign) > (hasInfinity ? overflow() : largest);
    }

    double value(long bits) {
        long code = bits & ~sign;
        double magnitude = isNaN(bits) ? Double.NaN : code > largest ? Double.POSITIVE_INFINITY : rung(code);
        return code == bits ? magnitude : -magnitude;
    }

    /** Returns the highest code, up to {@link #overflow}, whose rung has been reached. */
    long highest(DoublePredicate reached) {
        long low = 0;
        long high = overflow();
        while (low < high) {
            long middle = (low + high + 1) >>> 1;
            if (reached.test(rung(middle))) {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        return low;
    }
}
