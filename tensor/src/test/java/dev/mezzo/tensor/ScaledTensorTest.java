package dev.mezzo.tensor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class ScaledTensorTest {
    private static final double[] E2M1 = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    private static final double[] E4M3 = IntStream.range(0, 127)
            .mapToDouble(code -> code < 8 ? code * 0x1p-9 : Math.scalb(8.0 + code % 8, code / 8 - 10))
            .toArray();
    private static final double[] INT8 =
            IntStream.range(0, 128).asDoubleStream().toArray();

    private static double[] magnitudes(ScaledFormat format) {
        return format.name().equals("int8") ? INT8 : format.name().equals("mxfp4") ? E2M1 : E4M3;
    }

    private static ScaledFormat anyFormat(SplittableRandom random) {
        ScaledFormat plain = random.nextBoolean() ? ScaledFormat.INT8 : ScaledFormat.E4M3;
        return switch (random.nextInt(7)) {
            case 0 -> ScaledFormat.MXFP8;
            case 1, 2 -> ScaledFormat.MXFP4;
            case 3 -> plain.perTensor();
            case 4 -> plain.perBlock(random.nextInt(1, 5), random.nextInt(1, 50));
            case 5 -> plain.perBlock(random.nextInt(1, 5), 32L << random.nextInt(3));
            default -> plain;
        };
    }

    /** Reads the stored bytes by the layout that the manual gives. */
    private static final class Decoded {
        final double[] codes;
        final double[] scales;
        final int[] blocks;

        Decoded(ScaledTensor tensor) {
            int columns = (int) tensor.shape().size(-1);
            double[] stored = tensor.codes().toDoubleArray();
            double[] ofBlocks = tensor.scales().toDoubleArray();
            codes = new double[(int) tensor.shape().numel()];
            scales = new double[codes.length];
            blocks = new int[codes.length];
            for (int i = 0; i < codes.length; i++) {
                int row = i / columns;
                int column = i % columns;
                if (tensor.format().equals(ScaledFormat.MXFP4)) {
                    int nibble = (int) stored[row * ((columns + 1) / 2) + column / 2] >> (4 * (column % 2));
                    codes[i] = (nibble & 8) == 0 ? E2M1[nibble & 7] : -E2M1[nibble & 7];
                } else {
                    codes[i] = stored[i];
                }
                blocks[i] = (int)
                        (row / tensor.format().blockRows() * tensor.scales().size(1)
                                + column / tensor.format().blockColumns());
                scales[i] = tensor.scales().dtype() == DType.U8
                        ? Math.scalb(1.0, (int) ofBlocks[blocks[i]] - 127)
                        : ofBlocks[blocks[i]];
            }
        }

        Tensor values(Shape shape) {
            return Tensor.of(
                    IntStream.range(0, codes.length)
                            .mapToDouble(i -> codes[i] * scales[i])
                            .toArray(),
                    shape.toArray());
        }
    }

    /** Many values lie on a tie between two codes or right beside one, if the first element is the largest of their block. */
    private static float[] hardValues(SplittableRandom random, int count, double[] grid) {
        float largest = Math.scalb(
                random.nextFloat(1, 2), random.nextBoolean() ? random.nextInt(-8, 8) : random.nextInt(-149, 128));
        double scale = random.nextBoolean()
                ? (float) (largest / grid[grid.length - 1])
                : Math.scalb(1.0, Math.getExponent(largest) - Math.getExponent(grid[grid.length - 1]));
        float[] values = new float[count];
        for (int i = 0; i < count; i++) {
            int below = random.nextInt(grid.length - 1);
            float tie = (float) ((grid[below] + grid[below + 1]) / 2 * scale);
            float magnitude = switch (random.nextInt(8)) {
                case 0 -> largest;
                case 1 -> 0;
                case 2 -> Math.nextUp(tie);
                case 3 -> Math.nextDown(tie);
                case 4, 5 -> tie;
                default -> Math.scalb(largest * random.nextFloat(), -random.nextInt(20));
            };
            values[i] = Math.min(Math.abs(magnitude), largest) * (random.nextBoolean() ? 1 : -1);
        }
        return values;
    }

    /** A code times a scale, and a midpoint times one, are exact in f64. */
    @Property(tries = 400, seed = "1", shrinking = ShrinkingMode.OFF)
    void everyCodeIsTheExactQuotientRoundedOnce(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        ScaledFormat format = anyFormat(random);
        double[] grid = magnitudes(format);
        int rows = random.nextInt(1, 7);
        int columns = random.nextInt(10) == 0 ? random.nextInt(1000, 5000) : random.nextInt(1, 140);
        float[] values = hardValues(random, rows * columns, grid);
        Rounding rounding = List.of(
                        Rounding.NEAREST_EVEN, Rounding.NEAREST_EVEN, Rounding.TOWARD_ZERO, Rounding.stochastic(seed))
                .get(random.nextInt(4));
        try (var _ = MemoryScope.open()) {
            Tensor x = Tensor.of(values, rows, columns);
            ScaledTensor scaled = ScaledTensor.of(
                    random.nextBoolean() ? x : x.transpose(0, 1).contiguous().transpose(0, 1), format, rounding);
            Decoded decoded = new Decoded(scaled);
            float[] widened = scaled.toTensor().toFloatArray();
            double[] largest = new double[(int) scaled.scales().numel()];
            for (int i = 0; i < values.length; i++) {
                largest[decoded.blocks[i]] = Math.max(largest[decoded.blocks[i]], Math.abs(values[i]));
            }
            for (int i = 0; i < values.length; i++) {
                double code = decoded.codes[i];
                double scale = decoded.scales[i];
                if (!isScaleOf(format, largest[decoded.blocks[i]], scale)
                        || !isRounding(grid, Math.abs(values[i]), scale, rounding, Math.abs(code))
                        || code * values[i] < 0
                        || widened[i] != (float) (code * scale)) {
                    throw new AssertionError("%s, %s: %a became %s times %a, read as %a"
                            .formatted(format, rounding, values[i], code, scale, widened[i]));
                }
            }
            assertThat(scaled.shape()).isEqualTo(x.shape());
        }
    }

    /** As in llama.cpp's q4_0, the value of largest magnitude gets the code -8, so the scale has the other sign. */
    @Property(tries = 100, seed = "7", shrinking = ShrinkingMode.OFF)
    void int4HasTheNearestCodesUnderAnF16Scale(@ForAll long seed) {
        int columns = new SplittableRandom(seed).nextInt(1, 140);
        try (var _ = MemoryScope.open()) {
            Tensor x = Generator.seeded(seed).randn(columns).mul(Math.scalb(1.0, (int) (seed % 8) + 4));
            ScaledTensor scaled = ScaledTensor.of(x, ScaledFormat.INT4);
            double[] values = x.toDoubleArray(),
                    bytes = scaled.codes().toDoubleArray(),
                    widened = scaled.toTensor().toDoubleArray();
            for (int i = 0; i < columns; i++) {
                double extreme = Arrays.stream(values, i & -32, Math.min((i & -32) + 32, columns))
                        .reduce(0, (a, b) -> Math.abs(a) < Math.abs(b) ? b : a);
                double scale = Float.float16ToFloat(Float.floatToFloat16((float) extreme / -8));
                int code = (int) Math.clamp(Math.rint(values[i] / scale), -8, 7);
                assertThat((int) bytes[i / 2] >> (4 * (i % 2)) & 15).isEqualTo(code + 8);
                assertThat(widened[i]).isCloseTo(code * scale, within(0.0));
            }
            assertThatThrownBy(() -> ScaledTensor.of(Tensor.of(new float[] {524_160}), ScaledFormat.INT4))
                    .hasMessageContaining("f16 scales");
        }
    }

    private static boolean isScaleOf(ScaledFormat format, double largest, double scale) {
        double top = magnitudes(format)[magnitudes(format).length - 1];
        if (format.name().startsWith("mx")) {
            return scale == Math.scalb(1.0, Math.max(Math.getExponent(largest) - Math.getExponent(top), -127));
        }
        float nearest = (float) (largest / top);
        return nearest < Float.MIN_NORMAL
                ? scale * top >= largest && scale <= Math.nextUp(nearest)
                : scale == (Float.isFinite(nearest * (float) top) ? nearest : Math.nextDown(nearest));
    }

    private static boolean isRounding(double[] grid, double magnitude, double scale, Rounding rounding, double code) {
        int below = 0;
        while (scale > 0 && below + 1 < grid.length && grid[below + 1] * scale <= magnitude) {
            below++;
        }
        if (below + 1 == grid.length
                || grid[below] * scale == magnitude
                || rounding.mode() == Rounding.Mode.TOWARD_ZERO) {
            return code == grid[below];
        } else if (rounding.mode() == Rounding.Mode.STOCHASTIC) {
            return code == grid[below] || code == grid[below + 1];
        }
        double middle = (grid[below] + grid[below + 1]) / 2 * scale;
        return code == grid[magnitude < middle || (magnitude == middle && below % 2 == 0) ? below : below + 1];
    }

    @ParameterizedTest
    @ValueSource(strings = {"int8", "int4", "e4m3", "mxfp8", "mxfp4"})
    void stochasticRoundingIsRightOnAverageAndCanBeDoneInPieces(String name) {
        ScaledFormat format = ScaledFormat.parse(name);
        int rows = 40_000;
        float[] row = {1.5f, 0.004f, -0.3f, 0.61f, -1.13f};
        try (var _ = MemoryScope.open()) {
            Tensor x = Tensor.of(row).expand(rows, row.length);
            Tensor rounded = ScaledTensor.of(x, format, Rounding.stochastic(7)).toTensor();
            Tensor gaps = rounded.max(0).sub(rounded.min(0));
            for (int i = 1; i < row.length; i++) {
                double gap = gaps.select(0, i).item();
                assertThat(gap).isPositive();
                // Four standard deviations of the mean at the most.
                assertThat(rounded.select(1, i).to(DType.F64).mean().item())
                        .isCloseTo(row[i], within(2 * gap / Math.sqrt(rows)));
            }
            Tensor rest = ScaledTensor.of(
                            x.slice(0, 100, rows),
                            format,
                            Rounding.stochastic(7).startingAt(100L * row.length))
                    .toTensor();
            assertThat(rest.toFloatArray())
                    .isEqualTo(rounded.slice(0, 100, rows).toFloatArray());
        }
    }

    @Property(tries = 150, seed = "2", shrinking = ShrinkingMode.OFF)
    void linearAndEmbeddingAgreeWithTheValuesInF64(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        Generator draws = Generator.seeded(seed);
        int in = random.nextInt(8) == 0 ? random.nextInt(2040, 2200) : random.nextInt(1, 200);
        int out = random.nextInt(8) == 0 ? random.nextInt(400, 600) : random.nextInt(1, 50);
        int tokens = List.of(1, 1, 1, 3, 16, 40).get(random.nextInt(6));
        try (var _ = MemoryScope.open()) {
            ScaledTensor weight =
                    ScaledTensor.of(draws.randn(out, in).mul(draws.randn(out, 1).exp()), anyFormat(random));
            Tensor exact = new Decoded(weight).values(weight.shape());
            Tensor x = draws.randn(tokens, in).requiresGrad(true);
            Tensor bias = draws.randn(out).requiresGrad(true);
            Tensor seeds = draws.randn(tokens, out);
            Tensor y = x.linear(weight, bias);
            y.backward(seeds);
            // PanelsTest has the products in 4 bits, which round their inputs.
            if (!weight.format().equals(ScaledFormat.MXFP4)) {
                assertProduct(y, x, exact.transpose(0, 1), bias);
            }
            assertProduct(x.grad(), seeds, exact, Tensor.scalar(0f));
            assertThat(bias.grad().toFloatArray()).isEqualTo(seeds.sum(0).toFloatArray());
            Tensor ids = draws.randint(0, out, 2, 3);
            assertThat(ids.embedding(weight).toFloatArray())
                    .isEqualTo(ids.embedding(exact).toFloatArray());
        }
    }

    /** Each term and each partial sum may be rounded to f32. */
    private static void assertProduct(Tensor actual, Tensor a, Tensor b, Tensor addend) {
        Tensor wide = a.detach().to(DType.F64);
        Tensor bound = wide.abs().matmul(b.abs()).add(addend.abs()).mul((double) (b.size(0) + 3) * 0x1p-24);
        assertThat(actual.dtype()).isEqualTo(DType.F32);
        assertThat(actual.sub(wide.matmul(b).add(addend)).abs().le(bound).all().item())
                .isEqualTo(1);
    }

    @Test
    void halfInputsGiveHalfResultsAndEmptyOnesEmptyResults() {
        try (var _ = MemoryScope.open()) {
            ScaledTensor weight = ScaledTensor.of(Tensor.of(new float[] {127, 1, -127, 2}, 2, 2), ScaledFormat.INT8);
            Tensor y = Tensor.ones(DType.BF16, 2).linear(weight, null);
            assertThat(y.dtype()).isEqualTo(DType.BF16);
            assertThat(y.toFloatArray()).containsExactly(128, -125);
            assertThat(Tensor.zeros(0, 2).linear(weight, null).shape()).isEqualTo(Shape.of(0, 2));
            assertThat(Tensor.zeros(DType.I64, 0).embedding(weight).shape()).isEqualTo(Shape.of(0, 2));
            assertThat(Tensor.zeros(1, 0)
                            .linear(ScaledTensor.of(Tensor.zeros(2, 0), ScaledFormat.MXFP4), Tensor.ones(2))
                            .toFloatArray())
                    .containsExactly(1, 1);
        }
    }

    @Test
    void misuseIsRefusedByName() {
        try (var _ = MemoryScope.open()) {
            ScaledTensor weight = ScaledTensor.of(Tensor.ones(3, 40), ScaledFormat.MXFP8);
            assertThat(weight.byteSize()).isEqualTo(3 * 42);
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> Tensor.ones(39).linear(weight, null))
                    .withMessageContaining("[3, 40]");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> Tensor.ones(DType.F64, 40).linear(weight, null))
                    .withMessageContaining("F64");
            assertThatIndexOutOfBoundsException()
                    .isThrownBy(() -> Tensor.of(new long[] {3}).embedding(weight))
                    .withMessageStartingWith("embedding");
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> ScaledTensor.of(Tensor.arange(3), ScaledFormat.INT8))
                    .withMessageContaining("I64");
            assertThatIllegalArgumentException()
                    .isThrownBy(() ->
                            ScaledTensor.ofParts(weight.codes(), weight.scales(), ScaledFormat.MXFP8, Shape.of(3, 80)))
                    .withMessageContaining("[3, 80]");
            Tensor nan = Tensor.full(Double.NaN, DType.F8_E4M3, 3, 40);
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> ScaledTensor.ofParts(nan, weight.scales(), ScaledFormat.MXFP8, nan.shape()))
                    .withMessageContaining("NaN");
            assertThatIllegalArgumentException()
                    .isThrownBy(ScaledFormat.MXFP4::perTensor)
                    .withMessageContaining("32");
            weight.free();
            assertThatIllegalStateException()
                    .isThrownBy(() -> Tensor.ones(40).linear(weight, null))
                    .withMessageContaining("freed");
        }
    }
}
