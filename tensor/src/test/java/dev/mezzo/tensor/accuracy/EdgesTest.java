package dev.mezzo.tensor.accuracy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.OperationInfo;
import dev.mezzo.testing.Tolerance;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.Tag;
import net.jqwik.api.lifecycle.AfterProperty;

/** Functions and their gradients at huge, tiny, equal and infinite inputs, against {@link Definitions}. */
class EdgesTest {
    private static final List<Definitions.Definition> DEFINITIONS = Definitions.all();
    private static final int LENGTH = Definitions.LENGTH;
    private static final double[] SEEDS = {1, -0.5, 0.75, 0.25};
    private static final double[] MAGNITUDES = {
        0,
        1e-42,
        1e-30,
        1e-20,
        1e-7,
        1e-3,
        0.9,
        1,
        3,
        12,
        20,
        88,
        104,
        1000.1,
        6e4,
        1e10,
        1e20,
        1e30,
        3e38,
        Double.POSITIVE_INFINITY
    };

    /** The roundings in f32 that a short formula may gather. */
    private static final double ARITHMETIC = 8 * 0x1p-24;

    /** These choose, move, compare or count values, and compute none. */
    private static final String WITHOUT_ARITHMETIC = """
all any arange argmax argmin argsort cat dropout embedding eq gather ge gt indexSelect isFinite isNaN le linspace
logicalAnd logicalNot logicalOr logicalXor lt maskedFill maskedSelect maxPool2d ne nonzero oneHot pad scatterAdd
sort stack topk tril triu where diag index indexPut maxPool1d padReflect padReplicate repeatInterleave resizeNearest roll
""";

    private final Map<String, Integer> compared = new TreeMap<>();
    private final Map<String, String> failures = new TreeMap<>();

    @Example
    void everyOperationThatComputesIsDefined() {
        Stream<String> defined = DEFINITIONS.stream().map(each -> each.name().split("/", -1)[0]);
        assertThat(Stream.concat(defined, Stream.of(WITHOUT_ARITHMETIC.strip().split("\\s+"))))
                .hasSameElementsAs(OperationInfo.builtIns().keySet().stream()
                        .filter(name -> OperationInfo.builtIns().get(name).kind() == OperationInfo.Kind.COMPUTING)
                        .toList());
    }

    @Property(seed = "1", tries = 600, shrinking = ShrinkingMode.OFF)
    @Tag("heavy")
    void resultsAndGradientsAreRightWhereverTheyFit(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        DType dtype = List.of(DType.F32, DType.F32, DType.BF16, DType.F16).get(random.nextInt(4));
        for (Definitions.Definition definition : DEFINITIONS) {
            try (var _ = MemoryScope.open()) {
                check(definition, List.of(draw(random, dtype), draw(random, dtype)));
            }
        }
    }

    @AfterProperty
    void report() {
        assertThat(String.join("\n", failures.values())).isEmpty();
        assertThat(compared.values()).allMatch(count -> count > 100);
    }

    /** The values are equal, or close, or of one size, or of any sizes. */
    private static Tensor draw(SplittableRandom random, DType dtype) {
        double usual = pick(random);
        int kind = random.nextInt(5);
        double[] values = new double[LENGTH];
        Arrays.setAll(values, _ -> switch (kind) {
            case 0 -> usual;
            case 1 -> usual * (1 - random.nextInt(8) * 2 * Tolerance.roundoff(dtype));
            case 2 -> usual * random.nextDouble(-1, 1);
            default -> pick(random);
        });
        return Tensor.of(values).to(dtype).requiresGrad(true);
    }

    private static double pick(SplittableRandom random) {
        return MAGNITUDES[random.nextInt(MAGNITUDES.length)] * (random.nextInt(3) == 0 ? -1 : 1);
    }

    private void check(Definitions.Definition definition, List<Tensor> inputs) {
        Tensor result = definition.call().apply(inputs.get(0), inputs.get(1)).flatten();
        List<Dual> exact = evaluate(definition, inputs, -1);
        double[] values = result.toDoubleArray();
        String call = "%s in %s of %s"
                .formatted(
                        definition,
                        result.dtype(),
                        inputs.stream()
                                .map(x -> Arrays.toString(x.toFloatArray()))
                                .toList());
        boolean allFit = true;
        for (int i = 0; i < values.length; i++) {
            allFit &= compare(
                    definition + " result", call, i, values[i], exact.get(i).value(), result.dtype(), 0);
        }

        Tensor seeds = Tensor.of(Arrays.copyOf(SEEDS, values.length));
        double[] gradients = Tensor.cat(Autograd.gradients(List.of(result), List.of(seeds), inputs), 0)
                .toDoubleArray();
        for (int input = 0; allFit && input < gradients.length; input++) {
            List<Dual> slopes = evaluate(definition, inputs, input);
            Dual weighted = Dual.sum(IntStream.range(0, values.length)
                    .mapToObj(i -> slopes.get(i).times(SEEDS[i]))
                    .toList());
            // A gradient may start from a result that was rounded to the dtype.
            compare(
                    definition + " gradient",
                    call,
                    input,
                    gradients[input],
                    weighted.slope(),
                    result.dtype(),
                    Tolerance.roundoff(result.dtype()));
        }
    }

    /** Evaluates the definition, with the slopes by one of the elements of the two inputs. */
    private static List<Dual> evaluate(Definitions.Definition definition, List<Tensor> inputs, int variable) {
        double[] values = DoubleStream.concat(
                        Arrays.stream(inputs.get(0).toDoubleArray()),
                        Arrays.stream(inputs.get(1).toDoubleArray()))
                .toArray();
        List<Dual> all = IntStream.range(0, values.length)
                .mapToObj(i -> new Dual(Bounded.exactly(values[i]), Bounded.exactly(i == variable ? 1 : 0)))
                .toList();
        return definition.oracle().apply(all.subList(0, LENGTH), all.subList(LENGTH, 2 * LENGTH));
    }

    /** Tells whether the exact value fits the dtype, and so was compared. */
    private boolean compare(
            String what, String call, int index, double actual, Bounded exact, DType dtype, double roundoffOfSaved) {
        double allowed = (ARITHMETIC + roundoffOfSaved) * exact.size()
                + Tolerance.roundoff(dtype) * Math.abs(exact.value())
                + (dtype == DType.F16 ? 0x1p-24 : Float.MIN_NORMAL);
        if (!(Math.abs(exact.value()) + allowed < (dtype == DType.F16 ? 65504 : 3.38e38))) {
            return false;
        }
        compared.merge(what, 1, Integer::sum);
        if (!(Math.abs(actual - exact.value()) <= allowed)) {
            failures.putIfAbsent(
                    what,
                    "%s %d is %s, not %s within %.1e: %s"
                            .formatted(what, index, (float) actual, (float) exact.value(), allowed, call));
        }
        return true;
    }

    @Example
    void spreadsOfEqualValuesAndNormsOfHugeOrTinyOnes() {
        try (var _ = MemoryScope.open()) {
            assertThat(Tensor.full(0.9, DType.F32, 3).std().item()).isZero();
            assertThat(Tensor.full(1000.1, DType.F32, 100).std().item()).isZero();
            Tensor huge = Tensor.of(new float[] {1e20f, 1, 1}).requiresGrad(true);
            huge.norm().backward();
            assertThat(huge.norm().item()).isEqualTo(1e20f);
            assertThat(huge.grad().toFloatArray()[0]).isEqualTo(1);
            assertThat(Tensor.of(new float[] {3, 1}).norm(100, 0).item()).isEqualTo(3);
            assertThat(Tensor.of(new float[] {0.01f, 0.001f}).norm(32, 0).item())
                    .isEqualTo(0.01f);
        }
    }
}
