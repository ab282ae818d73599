package dev.mezzo.tensor;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Images with their channels innermost, at sizes that reach the kernels' blocks, against the definitions in f64. */
class ChannelsLastTest {
    private final Generator random = Generator.seeded(5);

    private Tensor images(boolean channelsLast, long batch, long channels, long height, long width) {
        Tensor values = random.randn(batch, height, width, channels).permute(0, 3, 1, 2);
        return channelsLast ? values : values.contiguous();
    }

    private static void assertNear(Tensor actual, Tensor exact, double share) {
        assertThat(actual.shape()).isEqualTo(exact.shape());
        assertThat(actual.sub(exact).abs().max().item())
                .isLessThanOrEqualTo(share * exact.abs().max().item());
    }

    private void assertAgrees(
            List<Tensor> inputs, Function<List<Tensor>, Tensor> operation, Function<List<Tensor>, Tensor> definition) {
        List<Tensor> narrow = inputs.stream().map(x -> x.requiresGrad(true)).toList();
        List<Tensor> wide = inputs.stream()
                .map(x -> x.detach().to(DType.F64).contiguous().requiresGrad(true))
                .toList();
        Tensor result = operation.apply(narrow);
        Tensor exact = definition.apply(wide);
        Tensor seed = random.randn(exact.shape().toArray());
        result.backward(seed);
        exact.backward(seed.to(DType.F64));
        assertNear(result, exact, 1e-6);
        for (int i = 0; i < inputs.size(); i++) {
            assertNear(narrow.get(i).grad(), wide.get(i).grad(), 2e-6);
        }
    }

    private static Tensor standardised(Tensor x, int... dims) {
        Tensor deviations = x.sub(x.mean(dims, true));
        return deviations.div(deviations.pow(2).mean(dims, true).add(1e-5).sqrt());
    }

    private static Tensor affine(Tensor x, List<Tensor> given) {
        return x.mul(given.get(1).reshape(-1, 1, 1)).add(given.get(2).reshape(-1, 1, 1));
    }

    @ParameterizedTest
    @CsvSource({
        "true, 3, 6, 13, 11, 0",
        "true, 2, 40, 12, 12, 1000",
        "true, 9, 300, 3, 1, 0",
        "false, 2, 4, 70, 61, 1000",
        "false, 5, 18, 3, 3, 0",
        "false, 3, 6, 7, 5, 0"
    })
    void normsAgree(boolean channelsLast, long batch, long channels, long height, long width, double offset) {
        try (var _ = MemoryScope.open()) {
            Supplier<List<Tensor>> inputs = () -> List.of(
                    images(channelsLast, batch, channels, height, width).add(offset),
                    random.randn(channels),
                    random.randn(channels));
            assertAgrees(
                    inputs.get(),
                    x -> x.get(0).batchNorm(null, null, x.get(1), x.get(2), true, 0.1, 1e-5),
                    x -> affine(standardised(x.get(0), 0, 2, 3), x));
            assertAgrees(
                    inputs.get(),
                    x -> x.get(0).groupNorm(2, x.get(1), x.get(2), 1e-5),
                    x -> affine(
                            standardised(x.get(0).reshape(batch, 2, -1), 2).reshape(batch, channels, height, width),
                            x));
            Tensor mean = random.randn(channels).add(offset);
            Tensor variance = random.rand(channels).add(0.5);
            assertAgrees(
                    inputs.get(),
                    x -> x.get(0).batchNorm(mean, variance, x.get(1), x.get(2), false, 0.1, 1e-5),
                    x -> affine(
                            x.get(0)
                                    .sub(mean.reshape(-1, 1, 1))
                                    .div(variance.to(DType.F64).add(1e-5).sqrt().reshape(-1, 1, 1)),
                            x));
        }
    }

    /** Returns the pixels of each window of 3 by 3, two apart, along a new first dimension. */
    private static Tensor windows(Tensor x) {
        return Tensor.stack(
                IntStream.range(0, 9)
                        .mapToObj(tap -> x.slice(2, tap / 3, x.size(2) - 2 + tap / 3, 2)
                                .slice(3, tap % 3, x.size(3) - 2 + tap % 3, 2))
                        .toList(),
                0);
    }

    @ParameterizedTest
    @CsvSource({"true, 19, 9, 11", "false, 1, 7, 7", "true, 37, 3, 601"})
    void poolsAgree(boolean channelsLast, long channels, long height, long width) {
        try (var _ = MemoryScope.open()) {
            PoolOptions options = PoolOptions.window(3).withStride(2);
            assertAgrees(
                    List.of(images(channelsLast, 2, channels, height, width)),
                    x -> x.get(0).maxPool2d(options),
                    x -> windows(x.get(0)).max(0));
            assertAgrees(
                    List.of(images(channelsLast, 2, channels, height, width)),
                    x -> x.get(0).avgPool2d(options),
                    x -> windows(x.get(0)).mean(0));
        }
    }

    @Test
    void theOrderInMemoryPassesThroughANetworksOperations() {
        try (var _ = MemoryScope.open()) {
            Tensor x = images(false, 2, 3, 8, 8).conv2d(random.randn(4, 3, 1, 1), null, ConvOptions.DEFAULT);
            List<UnaryOperator<Tensor>> steps = List.of(
                    Tensor::relu,
                    y -> Tensor.ones(4, 1, 1).mul(y),
                    y -> y.groupNorm(2, null, null, 1e-5),
                    y -> y.maxPool2d(PoolOptions.window(2)),
                    y -> Tensor.cat(List.of(y, y), 1),
                    y -> y.pad(1, 2, 0, 1),
                    y -> y.padReflect(1, 2, 0, 1),
                    y -> y.resizeNearest(5, 16),
                    y -> y.to(DType.BF16));
            for (UnaryOperator<Tensor> step : steps) {
                Tensor result = step.apply(x);
                assertThat(result.permute(0, 2, 3, 1).isContiguous()).isTrue();
                assertNear(result, step.apply(x.contiguous()), 1e-6);
            }
        }
    }

    @Test
    void anElementwiseResultFollowsItsFirstWholeOperand() {
        try (var _ = MemoryScope.open()) {
            Tensor rows = Tensor.ones(3, 5);
            Tensor columns = Tensor.ones(5, 3).transpose(0, 1);
            assertThat(columns.add(rows).strides()).containsExactly(1, 3);
            assertThat(rows.add(columns).strides()).containsExactly(5, 1);
            assertThat(Tensor.ones(5).gt(columns).strides()).containsExactly(1, 3);
            assertThat(columns.slice(1, 0, 5, 2).exp().strides()).containsExactly(1, 3);
            assertThat(Tensor.ones(3, 1).expand(3, 5).neg().strides()).containsExactly(5, 1);
        }
    }
}
