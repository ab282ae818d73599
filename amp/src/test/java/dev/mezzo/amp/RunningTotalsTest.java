package dev.mezzo.amp;

import static dev.mezzo.amp.Rows.row;
import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.I64;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.BatchNorm;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Nothing that accumulates stalls in a half type. Adding 1 stops at 256 in bf16, and at 2048 in f16. */
@MemoryScoped(mayLeak = true)
class RunningTotalsTest {
    private static final Map<String, BiFunction<Tensor, Integer, Tensor>> TOTALS = new TreeMap<>();

    // Each takes a [1, 1] tensor that holds 1, and adds it up so many times, forward or backward.
    static {
        TOTALS.put("sum", (one, n) -> one.repeat(n, 3).sum(0).max());
        TOTALS.put("mean", (one, n) -> one.repeat(3, n).mean(1).max().mul(n));
        TOTALS.put("norm", (one, n) -> one.repeat(n, 1).norm(1, 0));
        TOTALS.put("cumsum", (one, n) -> one.repeat(n, 1).cumsum(0).max());
        TOTALS.put("scatterAdd", (one, n) -> one.zerosLike().scatterAdd(0, Tensor.zeros(I64, n, 1), one.repeat(n, 1)));
        TOTALS.put("matmul", (one, n) -> one.repeat(1, n).matmul(one.repeat(n, 1)));
        TOTALS.put(
                "conv1d",
                (one, n) -> one.repeat(n, 1).conv1d(one.repeat(n, 1).unsqueeze(0), null, ConvOptions.DEFAULT));
        TOTALS.put(
                "avgPool2d",
                (one, n) ->
                        one.repeat(n, 1).unsqueeze(0).adaptiveAvgPool2d(1, 1).mul(n));
        TOTALS.put("expand's gradient", (one, n) -> gradient(one, one.expand(n, 1)));
        TOTALS.put("repeat's gradient", (one, n) -> gradient(one, one.repeat(n, 1)));
        TOTALS.put(
                "a bias's gradient",
                (one, n) -> gradient(one, one.detach().repeat(n, 1).linear(one.detach(), one.flatten())));
        TOTALS.put(
                "embedding's gradient",
                (one, n) -> gradient(one, Tensor.zeros(I64, n).embedding(one)));
        TOTALS.put("indexSelect's gradient", (one, n) -> gradient(one, one.indexSelect(1, Tensor.zeros(I64, n))));
        TOTALS.put("gather's gradient", (one, n) -> gradient(one, one.gather(0, Tensor.zeros(I64, n, 1))));
        TOTALS.put(
                "cumsum's gradient", (one, n) -> gradient(one, one.pad(0, n - 1).cumsum(1)));
        TOTALS.put("many uses of a leaf", (one, n) -> gradient(one, Tensor.cat(Collections.nCopies(n, one), 0)));
        TOTALS.put(
                "many uses of a result", (one, n) -> gradient(one, Tensor.cat(Collections.nCopies(n, one.mul(1)), 0)));
        TOTALS.put("many backward passes", (one, n) -> {
            IntStream.range(0, n).forEach(_ -> one.mul(1).backward(one.onesLike()));
            return one.grad();
        });
    }

    private static Tensor gradient(Tensor leaf, Tensor result) {
        result.backward(result.onesLike());
        return leaf.grad();
    }

    @Property(seed = "1", tries = 6)
    void aTotalIsRoundedOnce(@ForAll boolean brainFloat, @ForAll @IntRange(min = 2100, max = 5000) int count) {
        DType half = brainFloat ? BF16 : F16;
        try (var _ = MemoryScope.open()) {
            assertThat(TOTALS)
                    .allSatisfy((name, total) -> assertThat(
                                    total.apply(row(1).to(half).requiresGrad(true), count)
                                            .item())
                            .as(name)
                            .isCloseTo(count, within(count * (brainFloat ? 0x1p-8 : 0x1p-11))));
        }
    }

    @Test
    void runningStatisticsKeepTheirRangeAndDigits() {
        BatchNorm norm = new BatchNorm(1, 1e-5, 1e-3);
        norm.state().get("running_var").fillInPlace(250_000);
        norm.to(F16);
        norm.eval();
        assertThat(norm.forward(row(1000).to(F16)).item()).isEqualTo(2);

        norm.to(BF16);
        norm.train();
        IntStream.range(0, 2000)
                .forEach(_ -> norm.forward(row(99, 101).transpose(0, 1).to(BF16)));
        assertThat(norm.state().get("running_mean").item()).isCloseTo(100 * (1 - Math.pow(0.999, 2000)), within(0.01));
    }

    @ParameterizedTest
    @EnumSource(names = {"BF16", "F16"})
    void stepsFarBelowTheLastPlaceStillCount(DType half) {
        Tensor weight = row(1).to(half).requiresGrad(true);
        Optimizer optimizer = new AdamW(List.of(weight), 1e-4);
        weight.setGrad(row(0));
        IntStream.range(0, 20_000).forEach(_ -> optimizer.step());
        assertThat(weight.item()).isCloseTo(Math.pow(1 - 1e-6, 20_000), within(0x1p-8));
    }
}
