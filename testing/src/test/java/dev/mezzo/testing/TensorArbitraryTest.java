package dev.mezzo.testing;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.testing.TensorArbitrary.ANY;
import static dev.mezzo.testing.TensorArbitrary.tensors;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.Shrinkable;
import org.junit.jupiter.api.Test;

@MemoryScoped
class TensorArbitraryTest {
    private static List<Shrinkable<TensorSample>> draw(TensorArbitrary arbitrary, int count) {
        return arbitrary.generator(1000).stream(new Random(1)).limit(count).toList();
    }

    @Provide
    Arbitrary<TensorSample> everything() {
        return tensors().dtypes(DType.values()).sizes(0, 9);
    }

    @Property(tries = 500, seed = "1")
    void theTensorIsWhatItsSampleSays(@ForAll("everything") TensorSample sample) {
        Tensor tensor = sample.tensor();
        assertThat(tensor.dtype()).isEqualTo(sample.dtype());
        assertThat(tensor.shape()).isEqualTo(sample.shape());
        assertThat(Arrays.toString(tensor.toDoubleArray())).isEqualTo(Arrays.toString(sample.values()));
    }

    @Test
    void aFewHundredSamplesReachTheAwkwardValuesAndStrides() {
        List<TensorSample> samples =
                draw(tensors(), 200).stream().map(Shrinkable::value).toList();
        List<Float> values = samples.stream()
                .flatMapToDouble(sample -> Arrays.stream(sample.values()))
                .mapToObj(value -> (float) value)
                .toList();
        float tieOfF16 = 65520;
        assertThat(List.of(
                        0f,
                        -0f,
                        Float.MIN_VALUE,
                        Float.MAX_VALUE,
                        -Float.MAX_VALUE,
                        1 / 0f,
                        -1 / 0f,
                        Float.NaN,
                        tieOfF16,
                        0x1p-24f))
                .allMatch(values::contains);
        for (int lowBits : new int[] {0x7fff, 0x8000, 0x8001}) {
            assertThat(values)
                    .anyMatch(value -> value > 1 && value < 4 && (Float.floatToIntBits(value) & 0xffff) == lowBits);
        }
        assertThat(samples)
                .anyMatch(sample -> sample.shape().numel() == 0)
                .anyMatch(sample -> sample.shape().rank() == 0);
        List<long[]> strides = samples.stream()
                .filter(sample -> sample.shape().rank() == 2
                        && LongStream.of(sample.shape().toArray()).allMatch(size -> size > 1))
                .map(sample -> sample.tensor().strides())
                .toList();
        assertThat(strides)
                .anyMatch(s -> s[0] == 0 || s[1] == 0)
                .anyMatch(s -> s[0] == 1 && s[1] > 1)
                .anyMatch(s -> s[1] == 2 && s[0] > 2);
    }

    @Test
    void samplesAndWhatTheyShrinkToKeepTheirBounds() {
        for (var drawn : draw(
                tensors().dtypes(F32, BF16, DType.I8).shape(2, ANY).sizes(2, 4).between(0.3, 7), 30)) {
            assertThat(drawn.shrink().map(Shrinkable::value).toList())
                    .isNotEmpty()
                    .allMatch(sample -> sample.shape().size(0) == 2
                            && sample.shape().size(1) >= 2
                            && sample.shape().size(1) <= 4
                            && Arrays.stream(sample.tensor().toDoubleArray())
                                    .allMatch(value -> value >= 0.3 && value <= 7));
        }
        assertThat(draw(tensors().finite().dtypes(F16), 50))
                .allMatch(drawn ->
                        Arrays.stream(drawn.value().tensor().toDoubleArray()).allMatch(Double::isFinite));
    }

    @Test
    void whatCannotBeGeneratedIsRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> draw(tensors().dtypes(F16).between(1e6, 1e7), 1))
                .withMessageContaining("F16 has no value");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> draw(tensors().sizes(500, 600), 1))
                .withMessageContaining("smaller sizes");
        assertThatIllegalArgumentException().isThrownBy(() -> tensors().between(Double.NaN, 1));
        assertThatIllegalArgumentException().isThrownBy(() -> tensors().shape(-2));
    }

    @MemoryScoped
    static class Planted {
        @Provide
        Arbitrary<TensorSample> wide() {
            return tensors().dtypes(DType.F64);
        }

        @Provide
        Arbitrary<TensorSample> any() {
            return tensors().dtypes(F32, BF16);
        }

        private static void checkCast(Tensor cast, TensorSample sample) {
            TensorAssertions.assertClose(cast, sample.values(), Tolerance.EXACT, sample.toString());
        }

        @Property(tries = 100, seed = "1")
        void roundsOnce(@ForAll("wide") TensorSample sample) {
            checkCast(sample.tensor().to(BF16), sample);
        }

        @Property(tries = 100, seed = "1")
        void roundsTwice(@ForAll("wide") TensorSample sample) {
            checkCast(sample.tensor().to(F32).to(BF16), sample);
        }

        @Property(tries = 100, seed = "1")
        void ignoresStrides(@ForAll("any") TensorSample sample) {
            long[] strides = sample.tensor().strides();
            assertThat(strides.length < 2 || strides[0] != 1 || strides[1] <= 1)
                    .as("%s", sample)
                    .isTrue();
        }

        @Property(tries = 100, seed = "1")
        void overflows(@ForAll("any") TensorSample sample) {
            assertThat(Arrays.stream(sample.values()).noneMatch(value -> value > 100 && Double.isFinite(value)))
                    .as("%s", sample)
                    .isTrue();
        }
    }

    @Test
    void plantedFaultsAreFoundAndShrinkToSmallCases() {
        var outcomes = Outcomes.of(Planted.class);
        assertThat(outcomes.get("roundsOnce")).isEmpty();
        assertThat(outcomes.get("roundsTwice")).matches("F64 \\[] CONTIGUOUS \\{1\\.0\\d*}: 1 of 1 elements differ.*");
        assertThat(outcomes.get("ignoresStrides")).contains("F32 [2, 1] REVERSED {0.0, 0.0}");
        assertThat(outcomes.get("overflows")).contains("F32 [] CONTIGUOUS {128.0}");
    }
}
