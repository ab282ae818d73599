package dev.mezzo.kernels.internal.cast;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Elementwise;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.simd.Raw;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The loops that convert halves without a codec, on every bit pattern. */
class FusedHalvesTest {
    private static final int PATTERNS = 1 << 16;

    private static float decode(DType dtype, int bits) {
        return dtype == DType.F16 ? Float.float16ToFloat((short) bits) : Float.intBitsToFloat(bits << 16);
    }

    private static Operand patterns(Workspace space, DType dtype, IntUnaryOperator bitsAt) {
        Operand operand = Operand.scratch(space, dtype, PATTERNS);
        IntStream.range(0, PATTERNS).forEach(i -> Raw.setShort(operand.address(0), i, (short) bitsAt.applyAsInt(i)));
        return operand;
    }

    @ParameterizedTest
    @EnumSource(names = {"F16", "BF16"})
    void packingWidensEveryPattern(DType dtype) {
        try (Workspace space = Workspace.borrow()) {
            long widened = space.floats(PATTERNS);
            LoadConversion.copyRows(
                    LoadConversion.of(dtype, dtype),
                    patterns(space, dtype, i -> i).address(0),
                    0,
                    1,
                    PATTERNS,
                    widened,
                    0);
            assertThat(IntStream.range(0, PATTERNS)
                            .filter(i -> Float.compare(Raw.getFloat(widened, i), decode(dtype, i)) != 0))
                    .isEmpty();
        }
    }

    /** Partners of nearby magnitude give ties and cancellation; scattered ones give the rest. */
    @ParameterizedTest
    @EnumSource(names = {"F16", "BF16"})
    void additionIsCorrectlyRounded(DType dtype) {
        IntUnaryOperator[] partners = {i -> i, i -> i ^ 0x8000, i -> i + 1, i -> (i ^ 0x8000) + 301, i -> i * 40_503};
        float[] ladder = new float[dtype == DType.F16 ? 0x7C01 : 0x7F81];
        IntStream.range(0, ladder.length).forEach(i -> ladder[i] = decode(dtype, i));
        for (IntUnaryOperator partner : partners) {
            try (Workspace space = Workspace.borrow()) {
                Operand sums = Operand.scratch(space, dtype, PATTERNS);
                Elementwise.apply(
                        Formula.ADD, dtype, sums, patterns(space, dtype, i -> i), patterns(space, dtype, partner));
                assertThat(IntStream.range(0, PATTERNS).filter(i -> {
                            float expected = sum(ladder, decode(dtype, i), decode(dtype, partner.applyAsInt(i)));
                            return Float.compare(decode(dtype, Raw.getShort(sums.address(0), i)), expected) != 0;
                        }))
                        .isEmpty();
            }
        }
    }

    /** Rounds an exact sum on the ladder of a dtype's magnitudes, which ends in infinity. */
    private static float sum(float[] ladder, float a, float b) {
        if (!Float.isFinite(a) || !Float.isFinite(b) || a == -b) {
            return a + b;
        }
        BigDecimal exact = new BigDecimal(a).add(new BigDecimal(b));
        int top = ladder.length - 1;
        int found = Arrays.binarySearch(ladder, Math.abs(a + b));
        int below = Math.min(found >= 0 ? found : -found - 2, top - 1);
        double above = below + 1 < top ? ladder[below + 1] : 2.0 * ladder[below] - ladder[below - 1];
        int side = exact.abs().compareTo(new BigDecimal((ladder[below] + above) / 2));
        return exact.signum() * ladder[side > 0 || (side == 0 && below % 2 == 1) ? below + 1 : below];
    }
}
