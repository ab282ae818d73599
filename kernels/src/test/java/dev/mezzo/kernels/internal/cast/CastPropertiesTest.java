package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.cast.CastOracle.canonical;
import static dev.mezzo.kernels.internal.cast.CastOracle.exact;
import static dev.mezzo.kernels.internal.cast.CastOracle.isFinite;
import static dev.mezzo.kernels.internal.cast.CastRoute.OPERANDS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.Threads;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.Comparator;
import java.util.function.BiConsumer;
import java.util.function.LongPredicate;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.GenerationMode;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.RandomDistribution;
import net.jqwik.api.constraints.IntRange;

/** Laws of casting. Each property covers all the pairs of dtypes for which its law holds. */
class CastPropertiesTest {
    /** Each becomes one input, by way of {@link CastSamples}. */
    @Provide
    Arbitrary<long[]> seeds() {
        return Arbitraries.longs()
                .array(long[].class)
                .ofMaxSize(150)
                .withSizeDistribution(RandomDistribution.uniform());
    }

    @Provide
    Arbitrary<Rounding> roundings() {
        return Arbitraries.of(CastRoute.ROUNDINGS);
    }

    @Provide
    Arbitrary<Rounding> fixedRoundings() {
        return roundings().filter(rounding -> rounding.mode() != Rounding.Mode.STOCHASTIC);
    }

    /** Some start just below a multiple of 2^32, where a 32-bit counter would wrap. */
    @Provide
    Arbitrary<Rounding> stochasticRoundings() {
        Arbitrary<Long> starts = Arbitraries.of(0L, 12_345L, (1L << 31) - 20, (1L << 32) - 20, (5L << 32) - 33);
        return Combinators.combine(Arbitraries.longs(), starts)
                .as((seed, start) -> Rounding.stochastic(seed).startingAt(start));
    }

    @Property(tries = 60, seed = "1")
    void roundsCorrectly(@ForAll("seeds") long[] seeds, @ForAll("roundings") Rounding rounding) {
        forEachPair((from, to) -> CastRoute.verify(from, CastSamples.of(from, to, seeds), to, rounding));
    }

    @Property(tries = 20, seed = "2")
    void whatBothDTypesHoldComesBack(@ForAll("seeds") long[] seeds, @ForAll("roundings") Rounding rounding) {
        forEachPair((from, to) -> {
            long[] inputs = filter(CastSamples.of(from, to, seeds), bits -> holds(to, from, bits));
            long[] back = OPERANDS.cast(to, OPERANDS.cast(from, inputs, to, rounding), from, rounding);
            assertArrayEquals(inputs, back, from + " to " + to);
        });
    }

    /** Wrapping integers and truth values keep order only where they are exact. */
    @Property(tries = 15, seed = "3")
    void keepsOrder(@ForAll("seeds") long[] seeds, @ForAll("fixedRoundings") Rounding rounding) {
        forEachPair((from, to) -> {
            boolean always = to.isFloating() || (from.isFloating() && to != DType.BOOL);
            long[] ascending = Arrays.stream(CastSamples.of(from, to, seeds))
                    .filter(bits -> isFinite(from, bits) && (always || holds(to, from, bits)))
                    .boxed()
                    .sorted(order(from))
                    .mapToLong(bits -> bits)
                    .toArray();
            long[] results = OPERANDS.cast(from, ascending, to, rounding);
            // Overflow to NaN has no place in the order.
            assertThat(Arrays.stream(results)
                            .filter(bits -> to != DType.F8_E4M3 || bits != CastOracle.NAN)
                            .boxed()
                            .toList())
                    .as("%s to %s", from, to)
                    .isSortedAccordingTo(order(to));
        });
    }

    /** Two's complement has no symmetric range, and one zero, so integers are kept away from their ends. */
    @Property(tries = 20, seed = "4")
    void isSymmetricInSign(@ForAll("seeds") long[] seeds, @ForAll("roundings") Rounding rounding) {
        forEachPair((from, to) -> {
            if (from == DType.U8 || from == DType.BOOL || (from.isFloating() && to == DType.U8)) {
                return;
            }
            long[] inputs = filter(CastSamples.of(from, to, seeds), bits -> {
                if (!from.isFloating()) {
                    return negate(from, bits) != bits;
                }
                return !to.isInteger() || Math.abs(Ladder.of(from).value(bits)) < Math.scalb(0.5, 8 * to.byteSize());
            });
            long[] negated =
                    Arrays.stream(inputs).map(bits -> negate(from, bits)).toArray();
            long[] expected = Arrays.stream(OPERANDS.cast(from, inputs, to, rounding))
                    .map(bits -> canonical(to, negate(to, CastOracle.mask(to, bits))))
                    .toArray();
            assertArrayEquals(expected, OPERANDS.cast(from, negated, to, rounding), from + " to " + to);
        });
    }

    @Property(generation = GenerationMode.EXHAUSTIVE)
    void threadsChangeNothing(@ForAll DType from, @ForAll DType to, @ForAll CastRoute route) {
        long[] samples = CastSamples.of(from, to, 101);
        long[] inputs =
                IntStream.range(0, 50_003).mapToLong(i -> samples[i % 101]).toArray();
        Rounding rounding = Rounding.stochastic(5);
        int before = Threads.count();
        try (Arena arena = Arena.ofShared()) {
            Threads.setCount(1);
            long[] alone = OPERANDS.cast(from, inputs, to, rounding);
            Threads.setCount(3);
            MemorySegment target = CastRoute.allocate(arena, to, inputs.length);
            route.cast(CastRoute.store(arena, from, inputs), from, target, to, rounding);
            assertArrayEquals(alone, CastRoute.load(target, to));
        } finally {
            Threads.setCount(before);
        }
    }

    /** Pieces shorter than a vector also show that the vector and scalar code make the same draws. */
    @Property(tries = 20, seed = "6")
    void stochasticPiecesMakeTheWhole(
            @ForAll("seeds") long[] seeds,
            @ForAll("stochasticRoundings") Rounding rounding,
            @ForAll @IntRange(min = 1, max = 40) int piece) {
        forEachPair((from, to) -> {
            long[] inputs = CastSamples.of(from, to, seeds);
            long[] whole = CastRoute.verify(from, inputs, to, rounding);
            for (int start = 0; start < inputs.length; start += piece) {
                int end = Math.min(start + piece, inputs.length);
                Rounding shifted = rounding.startingAt(rounding.firstIndex() + start);
                assertArrayEquals(
                        Arrays.copyOfRange(whole, start, end),
                        OPERANDS.cast(from, Arrays.copyOfRange(inputs, start, end), to, shifted),
                        from + " to " + to);
            }
        });
    }

    @Property(tries = 12, seed = "7")
    void stochasticRoundingHasNoBias(@ForAll("seeds") long[] seeds, @ForAll("stochasticRoundings") Rounding rounding) {
        forEachPair((from, to) -> Arrays.stream(CastSamples.of(from, to, seeds))
                .filter(bits -> to.isFloating() && isFinite(from, bits))
                .filter(bits -> !CastOracle.place(from, bits, to).exact())
                .limit(2)
                .forEach(bits -> assertUnbiased(from, bits, to, rounding)));
    }

    @Property(tries = 20, seed = "8")
    void seedsAndNeighboursDrawIndependently(@ForAll long seed) {
        int n = 16_384;
        long[] ties = LongStream.generate(() -> 0x3F808000).limit(n + 1).toArray();
        long[] first = OPERANDS.cast(DType.F32, ties, DType.BF16, Rounding.stochastic(seed));
        long[] second = OPERANDS.cast(DType.F32, ties, DType.BF16, Rounding.stochastic(seed + 1));
        assertBinomial(IntStream.range(0, n).filter(i -> first[i] == second[i]).count(), n, 0.5, "seeds");
        assertBinomial(
                IntStream.range(0, n).filter(i -> first[i] == first[i + 1]).count(), n, 0.5, "neighbours");
    }

    private static void assertUnbiased(DType from, long bits, DType to, Rounding rounding) {
        int n = 16_384;
        Ladder ladder = Ladder.of(to);
        long below = CastOracle.place(from, bits, to).below();
        double beyond = exact(from, bits)
                .abs()
                .subtract(new BigDecimal(ladder.rung(below)))
                .doubleValue();
        long away = CastOracle.cast(from, bits, to, rounding, true);
        long[] copies = new long[n];
        Arrays.fill(copies, bits);
        assertBinomial(
                filter(OPERANDS.cast(from, copies, to, rounding), result -> result == away).length,
                n,
                beyond / (ladder.rung(below + 1) - ladder.rung(below)),
                "%s %X to %s".formatted(from, bits, to));
    }

    /** Five standard deviations, and a little for probabilities so small that the count is not normal. */
    private static void assertBinomial(long count, int n, double probability, String what) {
        double deviation = Math.sqrt(n * probability * (1 - probability));
        assertThat((double) count).as(what).isCloseTo(n * probability, within(5 * deviation + 3));
    }

    private static boolean holds(DType to, DType from, long bits) {
        if (!isFinite(from, bits)) {
            return false;
        }
        long result = CastOracle.mask(to, CastOracle.cast(from, bits, to, Rounding.TOWARD_ZERO, false));
        boolean negativeZero = from.isFloating() && bits == Ladder.of(from).sign();
        return negativeZero ? to.isFloating() : exact(to, result).compareTo(exact(from, bits)) == 0;
    }

    private static long negate(DType dtype, long bits) {
        if (dtype.isFloating()) {
            return bits ^ Ladder.of(dtype).sign();
        }
        return dtype == DType.BOOL ? bits : CastOracle.mask(dtype, -bits);
    }

    private static Comparator<Long> order(DType dtype) {
        return dtype.isFloating()
                ? Comparator.comparingDouble(Ladder.of(dtype)::value)
                : Comparator.comparingLong(bits -> CastOracle.whole(dtype, bits));
    }

    private static long[] filter(long[] values, LongPredicate keep) {
        return Arrays.stream(values).filter(keep).toArray();
    }

    private static void forEachPair(BiConsumer<DType, DType> check) {
        for (DType from : DType.values()) {
            for (DType to : DType.values()) {
                check.accept(from, to);
            }
        }
    }
}
