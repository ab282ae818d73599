package dev.mezzo.tensor;

import static dev.mezzo.tensor.support.Samples.vector;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.kernels.Threads;
import dev.mezzo.testing.MemoryScoped;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

@MemoryScoped
class GeneratorTest {
    private static final int DRAWS = 100_000;

    private final Generator generator = Generator.seeded(1);

    /** Allows four standard errors. */
    private static void assertMean(double[] values, double mean, double variance) {
        assertThat(Arrays.stream(values).sum() / values.length)
                .isCloseTo(mean, within(4 * Math.sqrt(variance / values.length)));
    }

    private static void assertShare(long[] values, long value, double share) {
        assertMean(
                Arrays.stream(values).mapToDouble(each -> each == value ? 1 : 0).toArray(), share, share * (1 - share));
    }

    @Test
    void theSequenceIsSplitMix64() {
        for (long seed : new long[] {0, 1, -1, Long.MIN_VALUE}) {
            assertThat(LongStream.generate(Generator.seeded(seed)::nextLong)
                            .limit(100)
                            .toArray())
                    .isEqualTo(LongStream.generate(new SplittableRandom(seed)::nextLong)
                            .limit(100)
                            .toArray());
        }
    }

    @Test
    void neitherThreadsNorTheSizesOfCallsChangeTheNumbers() {
        int threads = Threads.count();
        try {
            Threads.setCount(3);
            float[] whole = Generator.seeded(1).randn(DRAWS).toFloatArray();
            Threads.setCount(1);
            assertThat(generator.randn(7).toFloatArray()).isEqualTo(Arrays.copyOf(whole, 7));
            assertThat(generator.randn(DRAWS - 7).toFloatArray()).isEqualTo(Arrays.copyOfRange(whole, 7, DRAWS));
        } finally {
            Threads.setCount(threads);
        }
    }

    @Test
    void aLoadedStateContinuesTheSequence() {
        generator.rand(5);
        Map<String, Tensor> state = generator.state();
        Generator other = Generator.seeded(2);
        other.loadState(state);
        assertThat(other.nextLong()).isEqualTo(generator.nextLong());
    }

    @Test
    void uniformHasItsMoments() {
        double[] values = generator.uniform(-1, 3, DRAWS).toDoubleArray();
        assertMean(values, 1, 16.0 / 12);
        assertMean(Arrays.stream(values).map(x -> (x - 1) * (x - 1)).toArray(), 16.0 / 12, 256.0 / 180);
    }

    @Test
    void uniformStaysInsideItsRange() {
        // So few floats lie in these ranges that rounding across a bound would be common.
        for (double low : new double[] {0.1, -0.1, 1, -1 - 1e-6}) {
            double high = low + 1e-6;
            var drawn = Arrays.stream(generator.uniform(low, high, 10_000).toDoubleArray())
                    .summaryStatistics();
            assertThat(drawn.getMin()).isGreaterThanOrEqualTo(low);
            assertThat(drawn.getMax()).isLessThan(high);
        }
        assertThat(generator.uniform(0.1, 0.1, 2).toFloatArray()).containsOnly(0.1f);
    }

    @Test
    void normalHasItsMomentsAndIndependentNeighbours() {
        double[] z = Arrays.stream(generator.normal(5, 2, DRAWS).toDoubleArray())
                .map(x -> (x - 5) / 2)
                .toArray();
        double[] moments = {1, 0, 1, 0, 3, 0, 15, 0, 105};
        for (int power : new int[] {1, 2, 3, 4}) {
            assertMean(
                    Arrays.stream(z).map(x -> Math.pow(x, power)).toArray(),
                    moments[power],
                    moments[2 * power] - moments[power] * moments[power]);
        }
        assertMean(IntStream.range(1, DRAWS).mapToDouble(i -> z[i] * z[i - 1]).toArray(), 0, 1);
    }

    @Test
    void discreteDrawsHaveTheirShares() {
        long[] integers = generator.randint(-2, 3, DRAWS).toLongArray();
        assertThat(Arrays.stream(integers).distinct()).containsExactlyInAnyOrder(-2L, -1L, 0L, 1L, 2L);
        LongStream.range(-2, 3).forEach(value -> assertShare(integers, value, 0.2));
        assertShare(
                generator.randint(Long.MIN_VALUE, Long.MAX_VALUE, DRAWS).lt(0).toLongArray(), 1, 0.5);
        assertShare(generator.bernoulli(0.3, DRAWS).toLongArray(), 1, 0.3);

        float[] weights = {1, 0, 2, 7};
        long[] chosen =
                generator.multinomial(vector(weights).expand(DRAWS / 4, 4)).toLongArray();
        IntStream.range(0, 4).forEach(index -> assertShare(chosen, index, weights[index] / 10.0));
    }

    @Test
    void randpermGivesEachOrderAlike() {
        assertThat(generator.randperm(0).numel()).isZero();
        assertThat(Arrays.stream(generator.randperm(5000).toLongArray())
                        .sorted()
                        .toArray())
                .isEqualTo(LongStream.range(0, 5000).toArray());
        long[] orders = LongStream.generate(
                        () -> Arrays.stream(generator.randperm(3).toLongArray())
                                .reduce(0, (code, digit) -> 10 * code + digit))
                .limit(1200)
                .toArray();
        LongStream.of(12, 21, 102, 120, 201, 210).forEach(order -> assertShare(orders, order, 1.0 / 6));
    }

    @Test
    void impossibleParametersAreRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> generator.uniform(1, 0, 2))
                .withMessageContaining("uniform");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> generator.uniform(0, 1e39, 2))
                .withMessageContaining("uniform");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> generator.normal(0, -1, 2))
                .withMessageContaining("normal");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> generator.randint(3, 3, 2))
                .withMessageContaining("randint");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> generator.bernoulli(Double.NaN, 2))
                .withMessageContaining("bernoulli");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> generator.multinomial(vector(-1, 2)))
                .withMessageContaining("not logits");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> generator.multinomial(vector(0, 0)))
                .withMessageContaining("zeros");
    }

    /** A seed gives the same tensors in every release, so these formulas are a promise. */
    @Test
    void everyDistributionIsItsFormulaOverTheJdksSplitMix64() {
        SplittableRandom jdk = new SplittableRandom(1);
        int n = 5003;
        assertThat(generator.uniform(-1, 3, n).toDoubleArray())
                .isEqualTo(DoubleStream.generate(() -> (float) (-1 + 4 * jdk.nextDouble()))
                        .limit(n)
                        .toArray());
        assertThat(generator.normal(5, 2, n).toDoubleArray())
                .isEqualTo(DoubleStream.generate(() -> (float) (5
                                + 2
                                        * Math.sqrt(-2 * StrictMath.log(1 - jdk.nextDouble()))
                                        * StrictMath.cos(2 * Math.PI * jdk.nextDouble())))
                        .limit(n)
                        .toArray());
        assertThat(generator.bernoulli(0.3, n).toLongArray())
                .isEqualTo(LongStream.generate(() -> jdk.nextDouble() < 0.3 ? 1 : 0)
                        .limit(n)
                        .toArray());
        long[] keys = LongStream.generate(jdk::nextLong).limit(n).toArray();
        assertThat(generator.randperm(n).toIntArray())
                .isEqualTo(IntStream.range(0, n)
                        .boxed()
                        .sorted(Comparator.comparingLong(i -> ~keys[i]))
                        .mapToInt(i -> i)
                        .toArray());
    }
}
