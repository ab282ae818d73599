package dev.mezzo.amp.search;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.tensor.ScaledFormat.INT8;
import static dev.mezzo.tensor.ScaledFormat.MXFP4;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.amp.search.Faulty.Fault;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.BatchNorm;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@MemoryScoped(mayLeak = true)
class PolicySearchTest {
    private final Generator random = Generator.seeded(7);
    private final List<Layer> models = new ArrayList<>();
    private List<Tensor> samples;

    @BeforeEach
    void drawSamples() {
        samples = Stream.generate(this::input).limit(4).toList();
    }

    @AfterEach
    void free() {
        models.forEach(Layer::free);
    }

    private Tensor input() {
        return random.randn(Faulty.TOKENS, Faulty.WIDTH);
    }

    private Layer model(Fault fault, int place) {
        models.add(new Faulty(fault, place, Generator.seeded(place)));
        return models.getLast();
    }

    private PolicySearch search(Layer model) {
        return PolicySearch.of(model, samples, model::forward);
    }

    private static double distance(float[] exact, float[] got) {
        return Math.sqrt(IntStream.range(0, exact.length)
                        .mapToDouble(i -> Math.pow(got[i] - exact[i], 2))
                        .sum()
                / IntStream.range(0, exact.length)
                        .mapToDouble(i -> Math.pow(exact[i], 2))
                        .sum());
    }

    /** Goes through the policy's text, and narrows the model for good. */
    private double freshError(Layer model, Policy found) {
        Tensor fresh = input();
        float[] exact = model.forward(fresh).toFloatArray();
        Policy policy = Policy.parse(found.toText());
        policy.applyTo(model);
        try (var _ = Autocast.to(policy)) {
            return distance(exact, model.forward(fresh).toFloatArray());
        }
    }

    private static List<String> exceptions(PolicySearch.Result found) {
        return found.decisions().stream()
                .filter(decision -> decision.exception().isPresent())
                .map(Object::toString)
                .toList();
    }

    @ParameterizedTest
    @CsvSource({
        "PRODUCT_OVERFLOWS, F16, 0.002, linear in blocks.%d.up stays f32: it overflowed f16",
        "SQUARE_OVERFLOWS, F16, 0.002, mul in blocks.%d stays f32: it overflowed f16",
        "UNDERFLOWS, F16, 0.002, linear in blocks.%d.up stays f32: it is off by",
        "ROTARY_ANGLES, BF16, 0.01, matmul in blocks.%d stays f32: it is off by"
    })
    void aPlantedFaultIsFoundAndTheRestStaysLow(Fault fault, DType precision, double tolerance, String exception) {
        for (int place : new Random(fault.name().hashCode())
                .ints(0, Faulty.BLOCKS)
                .distinct()
                .limit(3)
                .toArray()) {
            Layer model = model(fault, place);
            assertThat(freshError(model, Policy.standard().withPrecision(precision)) < 5 * tolerance)
                    .as("the fault does no harm")
                    .isFalse();

            PolicySearch.Result found = search(model).withPrecisions(precision).within(tolerance);

            assertThat(exceptions(found)).singleElement().asString().startsWith(exception.formatted(place));
            assertThat(found.lowShare()).isGreaterThan(0.8);
            assertThat(freshError(model, found.policy())).isPositive().isLessThan(1.5 * tolerance);
        }
    }

    @Test
    void aLayerThatFourBitsWouldSpoilGetsEight() {
        for (int place :
                new Random(1).ints(0, Faulty.BLOCKS).distinct().limit(3).toArray()) {
            Layer model = model(Fault.NEEDS_MORE_THAN_FOUR_BITS, place);

            PolicySearch.Result found = search(model).withWeights(MXFP4, INT8).within(0.06);

            assertThat(found.policy().weights("blocks.%d.up".formatted(place))).contains(INT8);
            assertThat(exceptions(found)).hasSizeLessThanOrEqualTo(2);
            assertThat(found.lowShare()).isGreaterThan(0.8);
            assertThat(freshError(model, found.policy())).isLessThan(1.5 * 0.06);
            assertThat(found.bytesBefore()).isEqualTo(2 * Faulty.BLOCKS * 64 * 64 * 4);
            assertThat(found.bytesAfter())
                    .isEqualTo(model.state().values().stream()
                            .mapToLong(CostSurvey::bytes)
                            .sum());
        }
    }

    @Test
    void thePrecisionThatLowersMoreWins() {
        assertThat(search(model(Fault.PRODUCT_OVERFLOWS, 2))
                        .withPrecisions(F16, BF16)
                        .within(0.02)
                        .policy())
                .isEqualTo(Policy.standard().withPrecision(BF16));
        assertThat(search(model(Fault.NONE, 2))
                        .withPrecisions(BF16, F16)
                        .within(5e-4)
                        .policy())
                .isEqualTo(Policy.standard().withPrecision(F16));
    }

    @Test
    void gradientsShowALossThatOutputsDoNot() {
        Layer model = new Sequential(new Linear(64, 64, random), Activation.tanh(), new Linear(64, 64, random));
        models.add(model);
        // Even the loss scale leaves these gradients below what f16 holds.
        PolicySearch faint = PolicySearch.of(
                        model, samples, x -> model.forward(x).pow(2).mean().mul(1e-9))
                .withPrecisions(F16);
        PolicySearch small = PolicySearch.of(
                        model, samples, x -> model.forward(x).pow(2).mean().mul(1e-4))
                .withPrecisions(F16);

        assertThat(faint.within(0.01).lowShare()).isOne();
        assertThat(faint.comparingGradients().within(0.01).fits()).isFalse();
        assertThat(small.comparingGradients().withWeights(INT8).within(0.01)).satisfies(found -> {
            assertThat(found.lowShare()).isOne();
            assertThat(found.policy().narrowsWeights()).isFalse();
        });
        assertThat(model.parameters()).allMatch(parameter -> parameter.grad() == null);
    }

    @Test
    void theUsersMeasureDecides() {
        Layer model = model(Fault.NONE, 0);

        PolicySearch.Result found = search(model)
                .withPrecisions()
                .withWeights(INT8, MXFP4)
                .withMeasure((exact, got) -> got.sub(exact).abs().max().item())
                .within(0.06);

        assertThat(found.policy().toText()).contains("int8", "mxfp4", "precision f32");
        float[][] exact =
                samples.stream().map(x -> model.forward(x).toFloatArray()).toArray(float[][]::new);
        found.policy().applyTo(model);
        assertThat(model.forward(samples.getLast())
                        .sub(Tensor.of(exact[3], Faulty.TOKENS, Faulty.WIDTH))
                        .abs()
                        .max()
                        .item())
                .isEqualTo(found.heldBackError())
                .isLessThanOrEqualTo(0.06);
    }

    @Test
    void aSampleThatIsHeldBackCanOverruleTheOthers() {
        Layer model = model(Fault.NONE, 0);
        List<Tensor> withOutlier = List.of(input(), input(), input(), input().mul(1e5));

        assertThat(search(model).withPrecisions(F16).within(0.01).fits()).isTrue();
        PolicySearch.Result found = PolicySearch.of(model, withOutlier, model::forward)
                .withPrecisions(F16)
                .within(0.01);

        assertThat(found.heldBackError()).isLessThanOrEqualTo(0.01);
        assertThat(found.lowShare()).isLessThan(0.6);
    }

    @ParameterizedTest
    @ValueSource(ints = {20, 33, 60})
    void theBudgetHolds(int budget) {
        Layer model = model(Fault.NEEDS_MORE_THAN_FOUR_BITS, 5);
        List<Tensor> calls = new ArrayList<>();

        PolicySearch.Result found = PolicySearch.of(model, samples, x -> model.forward(calls.add(x) ? x : null))
                .withWeights(INT8, MXFP4)
                .withBudget(budget)
                .within(0.03);

        assertThat(Collections.frequency(calls, samples.getFirst())).isLessThanOrEqualTo(found.runs());
        assertThat(found.runs()).isLessThanOrEqualTo(budget);
        assertThat(found.bytesAfter()).isLessThan(found.bytesBefore() / 2);
        assertThat(freshError(model, found.policy())).isLessThan(1.5 * 0.03);
    }

    @Test
    void itRepeatsAndLeavesTheModelAsItWas() {
        Layer frozen = new BatchNorm(64);
        Layer counter = new Layer() {
            private final Tensor calls = buffer("calls", Tensor.zeros(1));

            @Override
            protected Tensor compute(Tensor input) {
                calls.addInPlace(1);
                return input.add(calls);
            }
        };
        Layer model = new Sequential(
                new Linear(64, 64, random), new Dropout(0.5, random), new BatchNorm(64), frozen, counter);
        models.add(model);
        frozen.eval();
        Supplier<List<Object>> state = () -> Stream.<Object>concat(
                        Stream.concat(model.state().values().stream(), random.state().values().stream())
                                .map(tensor -> Arrays.toString(tensor.toDoubleArray())),
                        Layers.all(model).values().stream().map(Layer::isTraining))
                .toList();
        List<Object> before = state.get();
        PolicySearch search = search(model).withWeights(INT8, MXFP4);
        long live = Memory.liveBytes();

        assertThat(search.within(0.01)).isEqualTo(search.within(0.01)).matches(PolicySearch.Result::fits);
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
        assertThat(state.get()).isEqualTo(before);
    }

    @Test
    void aWeightThatIsReadOutsideItsLayerStaysWide() {
        Linear shared = new Linear(64, 64, random);
        Layer model = new Sequential(shared, Activation.of(x -> x.matmul(shared.weight())), new Linear(64, 64, random));
        models.add(model);

        PolicySearch.Result found = search(model).withWeights(INT8).within(0.05);

        assertThat(exceptions(found))
                .singleElement()
                .asString()
                .startsWith("weight in 0 stays wide: the model reads it outside");
        assertThat(freshError(model, found.policy())).isLessThan(0.05);
    }

    @Test
    void itSaysWhenNothingFitsOrTheQuestionIsWrong() {
        Layer model = model(Fault.NONE, 0);

        PolicySearch.Result found = search(model).withWeights(INT8).within(1e-8);

        assertThat(found.fits()).isFalse();
        assertThat(found.policy()).isEqualTo(Policy.standard().withPrecision(F32));
        assertThat(found.toString()).startsWith("nothing could be lowered within 1.00e-08");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> PolicySearch.of(samples, x -> x.add(input())).within(0.1))
                .withMessageContaining("two results");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> PolicySearch.of(samples, Tensor::log).within(0.1))
                .withMessageContaining("gives NaN");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> search(model).comparingGradients().within(0.1))
                .withMessageContaining("return the loss");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> search(model).within(Double.NaN))
                .withMessageContaining("tolerance");
    }
}
