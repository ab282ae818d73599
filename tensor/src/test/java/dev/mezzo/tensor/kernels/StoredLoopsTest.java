package dev.mezzo.tensor.kernels;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Casts;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.function.DoubleBinaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The loops on narrow elements as they are stored, against Java's arithmetic. */
class StoredLoopsTest {
    private static final int COUNT = 1 << 16;

    private static void assertEach(Tensor actual, double[] x, double[] y, DoubleBinaryOperator exact) {
        double[] expected = IntStream.range(0, x.length)
                .mapToDouble(i -> exact.applyAsDouble(x[i], y[i]))
                .toArray();
        Tensor wanted = Tensor.of(expected)
                .to(actual.dtype().isFloating() ? DType.F32 : DType.I64)
                .to(actual.dtype());
        assertThat(Arrays.mismatch(actual.toDoubleArray(), wanted.toDoubleArray()))
                .isEqualTo(-1);
    }

    @ParameterizedTest
    @EnumSource(names = {"BF16", "F16"})
    void everyHalfValueMeetsAnother(DType dtype) {
        try (var _ = MemoryScope.open()) {
            double[] x = IntStream.range(0, COUNT + 3)
                    .mapToDouble(bits -> Casts.decode(bits % COUNT, dtype))
                    .toArray();
            double[] y = IntStream.range(0, x.length)
                    .mapToDouble(i -> x[(i * 257 + i / 300) % COUNT])
                    .toArray();
            Tensor a = Tensor.of(x).to(dtype).requiresGrad(true);
            Tensor b = Tensor.of(y).to(dtype);
            assertEach(a.neg(), x, y, (p, _) -> -p);
            assertEach(a.abs(), x, y, (p, _) -> Math.abs(p));
            assertEach(a.add(b), x, y, Double::sum);
            assertEach(a.sub(b), x, y, (p, q) -> p - q);
            assertEach(a.mul(b), x, y, (p, q) -> p * q);
            assertEach(a.relu(), x, y, (p, _) -> p <= 0 ? 0 : p);
            assertEach(a.clamp(0.0, 6.0), x, y, (p, _) -> Math.min(Math.max(p, 0), 6));
            a.relu().backward(b);
            assertEach(a.grad(), x, y, (p, q) -> p <= 0 ? 0 : q);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"U8", "I8", "I32"})
    void integersWrap(DType dtype) {
        try (var _ = MemoryScope.open()) {
            Generator random = Generator.seeded(1);
            Tensor a = random.randint(-1 << 25, 1 << 25, 2051).to(dtype);
            Tensor b = random.randint(-1 << 25, 1 << 25, 2051).to(dtype);
            double[] x = a.toDoubleArray();
            double[] y = b.toDoubleArray();
            assertEach(a.add(b), x, y, Double::sum);
            assertEach(a.sub(b), x, y, (p, q) -> p - q);
            assertEach(a.mul(b), x, y, (p, q) -> p * q);
            assertEach(a.mul(-300), x, y, (p, _) -> p * -300);
        }
    }
}
