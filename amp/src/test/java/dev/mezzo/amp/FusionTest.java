package dev.mezzo.amp;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatNullPointerException;

import dev.mezzo.core.Memory;
import dev.mezzo.core.MemoryLimitException;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.Tag;
import net.jqwik.api.statistics.Statistics;
import org.junit.jupiter.api.Test;

/** The oracle is the same code without fusion, on tensors too small for an operation to fuse its own steps. */
@MemoryScoped(mayLeak = true)
final class FusionTest {
    private static final int COUNT = 20_000;
    private static final long BYTES = 4L * COUNT;

    /** Room for the Java numbers of a chain. */
    private static final long NUMBERS = 1000;

    @Property(tries = 200, seed = "1", shrinking = ShrinkingMode.OFF)
    @Tag("heavy")
    void aRandomProgramSeesNoDifference(@ForAll long seed) {
        PointwiseProgram plain = run(seed, Supplier::get);
        PointwiseProgram fused = run(seed, Fusion::runMany);
        for (int i = 0; i < plain.seen.size(); i++) {
            assertThat(fused.seen.get(i)).as("sight %d", i).isEqualTo(plain.seen.get(i));
        }
        assertThat(fused.seen).hasSameSizeAs(plain.seen);
        Statistics.collect(plain.gradients > 0);
        Statistics.coverage(cases -> cases.check(true).percentage(share -> share > 30));
    }

    private static PointwiseProgram run(long seed, Function<Supplier<List<Tensor>>, List<Tensor>> region) {
        SplittableRandom random = new SplittableRandom(~seed);
        int steps = random.nextInt(10) == 0 ? 200 : random.nextInt(2, 30);
        int precision = random.nextInt(4);
        long before = Memory.liveBytes();
        PointwiseProgram program;
        try (var _ = MemoryScope.open()) {
            program = new PointwiseProgram(seed);
            List<Tensor> results;
            try (var _ = precision < 2 ? Autocast.off() : Autocast.to(precision == 2 ? BF16 : F16)) {
                results = region.apply(() -> program.forward(steps));
            }
            program.backward(results);
        }
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(before);
        return program;
    }

    private static Tensor values(long seed) {
        return Generator.seeded(seed).randn(COUNT);
    }

    private static Tensor gelu(Tensor x) {
        return x.mul(0.5)
                .mul(x.add(x.pow(3).mul(0.044715)).mul(0.79788456).tanh().add(1));
    }

    private static long peakOf(Runnable code) {
        long before = Memory.liveBytes();
        Memory.resetPeak();
        code.run();
        return Memory.peakBytes() - before;
    }

    @Test
    void aChainStoresItsResultAndHoldsOnlyItsInputForBackward() {
        Tensor x = values(1).requiresGrad(true);
        Tensor seed = values(2);
        List<Tensor> y = new ArrayList<>();
        assertThat(peakOf(() -> y.add(Fusion.run(() -> gelu(x))))).isBetween(BYTES, BYTES + NUMBERS);
        assertThat(peakOf(() -> y.getFirst().backward(seed))).isBetween(BYTES - NUMBERS, BYTES + NUMBERS);
    }

    @Test
    void aChainThatEndsInASumStoresNothing() {
        Tensor x = values(1);
        assertThat(peakOf(() -> Fusion.run(
                        () -> Tensor.where(x.gt(0), gelu(x.to(BF16)), x).mean())))
                .isLessThan(NUMBERS);
    }

    @Test
    void writesToItsOwnResultsAreFusedToo() {
        Tensor x = values(1);
        assertThat(peakOf(() -> Fusion.run(
                        () -> x.copy().mulInPlace(0.9).addInPlace(x.exp(), 0.1).sum())))
                .isLessThan(NUMBERS);
    }

    @Test
    void whatIsKeptOrPersistedIsStoredAndTheRestIsFreed() {
        List<Tensor> made = new ArrayList<>();
        long before = Memory.liveBytes();
        Fusion.run(() -> {
            Tensor sum = values(1).add(values(2)).add(values(3));
            made.addAll(List.of(sum.exp().keep(), sum.neg().persist(), sum));
            return sum.sum();
        });
        assertThat(Memory.liveBytes() - before).isBetween(2 * BYTES, 2 * BYTES + NUMBERS);
        assertThat(made.get(1).toFloatArray())
                .isEqualTo(values(1).add(values(2)).add(values(3)).neg().toFloatArray());
        assertThatIllegalStateException().isThrownBy(made.get(2)::toFloatArray).withMessageContaining("freed");
        made.get(1).free();
    }

    @Test
    void anExceptionFreesTheChainAndEndsTheRegion() {
        Tensor x = values(1);
        long before = Memory.liveBytes();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Fusion.run(() -> gelu(x).add(Tensor.zeros(F32, 3))))
                .withMessageStartingWith("add:");
        assertThatNullPointerException()
                .isThrownBy(() -> Fusion.run(() -> null))
                .withMessageStartingWith("Fusion:");
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(before);
        assertThat(peakOf(x::exp)).isEqualTo(BYTES);
    }

    @Test
    void aResultThatCouldNeverBeAllocatedIsRefusedByItsOwnCall() {
        Tensor huge = Tensor.ones(F32).expand(1L << 24, 1L << 24);
        Fusion.run(() -> {
            assertThatExceptionOfType(MemoryLimitException.class).isThrownBy(huge::exp);
            return huge;
        });
    }

    @Test
    void theTraceShowsEachOperation() {
        Tensor x = values(1).requiresGrad(true);
        List<String> tables = new ArrayList<>();
        for (Supplier<Tensor> code : List.<Supplier<Tensor>>of(() -> gelu(x), () -> Fusion.run(() -> gelu(x)))) {
            try (Trace trace = Trace.withChecks()) {
                code.get().sum().backward();
                tables.add(trace.table());
            }
        }
        assertThat(tables.getLast()).contains("tanh", "pow").isEqualTo(tables.getFirst());
    }

    @Test
    void aVeryLongChainIsCutAndKeepsFewOfItsInputs() {
        Tensor one = Tensor.ones(F32, 5000);
        List<Tensor> total = new ArrayList<>();
        long peak = peakOf(() -> total.add(Fusion.run(() -> {
            Tensor sum = one.copy();
            for (int i = 1; i < 20_000; i++) {
                Tensor term = i < 10_000 ? one.detach() : Tensor.ones(F32, 5000);
                Tensor next = sum.add(term);
                term.free();
                sum.free();
                sum = next;
            }
            return sum;
        })));
        assertThat(total.getFirst().toFloatArray()).containsOnly(20_000f);
        assertThat(peak).isLessThan(16 * 4 * 5000);
    }

    @Test
    void aValueThatIsWorkedOutAgainAndAgainGetsStored() {
        Tensor x = values(1);
        Fusion.run(() -> {
            Tensor y = gelu(x);
            assertThat(IntStream.range(0, 6)
                            .mapToLong(_ -> peakOf(y::sum))
                            .filter(peak -> peak >= BYTES)
                            .count())
                    .isEqualTo(1);
            return y;
        });
    }

    @Test
    void anOptimizersStepDoesNotChangeWhatBackwardWorksOutAgain() {
        List<float[]> gradients = new ArrayList<>();
        for (Function<Supplier<Tensor>, Tensor> region :
                List.<Function<Supplier<Tensor>, Tensor>>of(Supplier::get, Fusion::run)) {
            Tensor weight = values(1).requiresGrad(true);
            Tensor x = values(2).requiresGrad(true);
            Tensor y = region.apply(() -> x.add(weight).sin().sum());
            weight.setGrad(values(3));
            new Sgd(List.of(weight), 1).step();
            y.backward();
            gradients.add(x.grad().toFloatArray());
        }
        assertThat(gradients.getLast()).isEqualTo(gradients.getFirst());
    }

    @Test
    void threadsCanShareDeferredValues() {
        Tensor x = values(1);
        float[] expected = gelu(x).exp().toFloatArray();
        for (int round = 0; round < 20; round++) {
            Fusion.run(() -> {
                Tensor shared = gelu(x);
                List<float[]> seen = IntStream.range(0, 8)
                        .parallel()
                        .mapToObj(i -> {
                            try (var _ = MemoryScope.open()) {
                                return (i % 2 == 0
                                                ? shared.exp()
                                                : Fusion.run(() ->
                                                        shared.flip(0).flip(0).exp()))
                                        .toFloatArray();
                            }
                        })
                        .toList();
                assertThat(seen).allSatisfy(values -> assertThat(values).isEqualTo(expected));
                return shared;
            });
        }
    }
}
