package dev.mezzo.amp;

import static dev.mezzo.amp.Rows.row;
import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.amp.Cases.Case;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.BiFunction;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.Tag;
import net.jqwik.api.lifecycle.AfterProperty;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A program that is finite in f32, and whose tensors fit the low dtype, is finite under the standard policy. */
@MemoryScoped
class JavaNumbersTest {
    private static final double[] NUMBERS = {
        -Float.MAX_VALUE,
        Float.MAX_VALUE,
        -1e30,
        1e20,
        -1e9,
        1e9,
        -1e5,
        65520,
        1e-7,
        1e-9,
        -1e-12,
        1e-30,
        1e-42,
        1 - 1e-7,
        1 + 1e-4
    };
    private static final double[] VALUES = {0, 0.5, -0.5, 2, -2, 3};
    private static final Map<String, BiFunction<Tensor, Double, Tensor>> USES = new TreeMap<>();

    static {
        USES.put("add", (x, n) -> x.add(n));
        USES.put("add/0-d", (x, n) -> x.add(Tensor.scalar(n)));
        USES.put("add/margin", (x, n) -> x.abs().add(n));
        USES.put("sub", (x, n) -> x.sub(n));
        USES.put("mul", (x, n) -> x.mul(n));
        USES.put("mul/mask", (x, n) -> x.add(x.gt(0).to(x.nominalDtype()).mul(n)));
        USES.put("div", (x, n) -> x.div(n));
        USES.put("floorDiv", (x, n) -> x.floorDiv(n));
        USES.put("remainder", (x, n) -> x.remainder(n));
        USES.put("pow", (x, n) -> x.abs().pow(n));
        USES.put("maximum", (x, n) -> x.maximum(n));
        USES.put("minimum", (x, n) -> x.minimum(n));
        USES.put("leakyRelu", Tensor::leakyRelu);
        USES.put("elu", Tensor::elu);
        USES.put("maskedFill", (x, n) -> x.maskedFill(x.gt(0), n));
        USES.put("maskedFill/all", (x, n) -> x.maskedFill(x.isFinite(), n));
        USES.put("where", (x, n) -> Tensor.where(x.gt(0), x, Tensor.scalar(n)));
        USES.put("clamp/below", (x, n) -> x.clamp(n, Double.POSITIVE_INFINITY));
        USES.put(
                "clamp/above",
                (x, n) -> x.clamp(Double.NEGATIVE_INFINITY, n).neg().add(1));
        USES.put("pad", (x, n) -> x.pad(new long[] {1, 0}, n).slice(1, 0, 4));
        USES.put("addInPlace", (x, n) -> x.addInPlace(n));
        USES.put("addInPlace/factor", (x, n) -> x.addInPlace(x.copy(), n));
        USES.put("subInPlace", (x, n) -> x.subInPlace(n));
        USES.put("mulInPlace", (x, n) -> x.mulInPlace(n));
        USES.put("divInPlace", (x, n) -> x.divInPlace(n));
        USES.put("fillInPlace", (x, n) -> x.fillInPlace(n));
        USES.put("clampInPlace", (x, n) -> x.clampInPlace(n, Double.POSITIVE_INFINITY));
        USES.put("norm", (x, n) -> x.norm(Math.abs(n) + 1, 1));
        USES.put("normalize", (x, n) -> x.normalize(2, 1, Math.abs(n)));
        USES.put("layerNorm", (x, n) -> x.layerNorm(null, null, Math.abs(n)));
        USES.put("rmsNorm", (x, n) -> x.rmsNorm(null, Math.abs(n)));
        USES.put("groupNorm", (x, n) -> x.groupNorm(1, null, null, Math.abs(n)));
        USES.put(
                "instanceNorm",
                (x, n) -> x.unsqueeze(0).instanceNorm(null, null, Math.abs(n)).squeeze(0));
        USES.put("where/number", (x, n) -> Tensor.where(x.gt(0), x, n));
        USES.put("batchNorm", (x, n) -> x.batchNorm(null, null, null, null, true, 0.1, Math.abs(n)));
        USES.put("dropout", (x, n) -> x.dropout(Math.min(Math.abs(n), 1), Generator.seeded(1)));
        USES.put(
                "crossEntropy",
                (x, n) -> x.crossEntropy(Tensor.arange(4), -100, Math.min(Math.abs(n), 1), Reduction.NONE));
        USES.put("huberLoss", (x, n) -> x.huberLoss(x.neg(), Math.abs(n), Reduction.NONE));
        USES.put("attention", (x, n) -> x.attention(x, x, AttentionOptions.FULL.withScale(n)));
        USES.put("eq", (x, n) -> x.div(x.eq(n).logicalNot()));
        USES.put("ne", (x, n) -> x.div(x.ne(n)));
        USES.put("lt", (x, n) -> x.div(x.abs().lt(n)));
        USES.put("le", (x, n) -> x.div(x.abs().le(n).logicalNot()));
        USES.put("gt", (x, n) -> x.div(x.abs().gt(n).logicalNot()));
        USES.put("ge", (x, n) -> x.div(x.abs().ge(n)));
    }

    private final Map<String, String> failures = new TreeMap<>();
    private final Set<String> compared = new TreeSet<>();

    @Test
    void everyMethodThatTakesANumberIsTried() {
        assertThat(Stream.of(Tensor.class.getMethods())
                        .filter(method -> !Modifier.isStatic(method.getModifiers())
                                && List.of(method.getParameterTypes()).contains(double.class))
                        .map(Method::getName))
                .isSubsetOf(USES.keySet().stream()
                        .map(name -> name.split("/", -1)[0])
                        .toList())
                .hasSizeGreaterThan(30);
    }

    /** Each use of a number on a lowered product is followed by each operation. */
    @Property(seed = "1", tries = 12, shrinking = ShrinkingMode.OFF)
    @Tag("heavy")
    void whatIsFiniteInF32IsFiniteUnderAutocast(@ForAll long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        for (String use : USES.keySet()) {
            for (Case next : Cases.all()) {
                if (!next.name().startsWith("to") && !next.takesBounds() && !next.isInPlace()) {
                    try (var _ = MemoryScope.open()) {
                        check(use, NUMBERS[random.nextInt(NUMBERS.length)], next, random);
                    }
                }
            }
        }
    }

    @AfterProperty
    void report() {
        assertThat(String.join("\n", failures.values())).isEmpty();
        assertThat(compared).containsAll(USES.keySet());
    }

    private void check(String use, double number, Case next, SplittableRandom random) {
        DType low = random.nextBoolean() ? F16 : BF16;
        double[] values = random.ints(random.nextBoolean() ? 16 : 1, 0, VALUES.length)
                .mapToDouble(i -> VALUES[i])
                .toArray();
        Tensor x = Tensor.of(values).to(F32).repeat(16 / values.length).reshape(4, 4);
        List<Tensor> exact = run(x, use, number, next);
        if (!exact.stream().allMatch(JavaNumbersTest::isFinite) || !fits(exact.getLast(), low)) {
            return;
        }
        // A number may leave the low dtype's range, unless it is written into a lowered tensor or reaches a product.
        boolean staysLow = use.contains("InPlace")
                || use.equals("attention")
                || Presets.STANDARD.get(next.operation()) == Rule.ALWAYS;
        if (staysLow && !fits(exact.getFirst(), low)) {
            return;
        }
        compared.add(use);
        try (var _ = Autocast.to(low)) {
            if (!run(x, use, number, next).stream().allMatch(JavaNumbersTest::isFinite)) {
                failures.putIfAbsent(
                        use,
                        "%s with %s, then %s, in %s of %s".formatted(use, number, next, low, Arrays.toString(values)));
            }
        }
    }

    private static List<Tensor> run(Tensor x, String use, double number, Case next) {
        Tensor used = USES.get(use).apply(x.matmul(Tensor.eye(4, F32)), number);
        List<Tensor> arguments = List.of(used, x, x);
        return List.of(used, next.call().apply(arguments.subList(0, next.arity())));
    }

    private static boolean isFinite(Tensor x) {
        return DoubleStream.of(x.toDoubleArray()).allMatch(Double::isFinite);
    }

    /** A value fits if it neither overflows nor vanishes. */
    private static boolean fits(Tensor x, DType low) {
        double least = low == F16 ? 0x1p-14 : Float.MIN_NORMAL;
        double most = low == F16 ? 65504 : 3.38e38;
        return DoubleStream.of(x.toDoubleArray()).map(Math::abs).allMatch(v -> v == 0 || (v >= least && v <= most));
    }

    @ParameterizedTest
    @CsvSource({"F16, -1e9", "BF16, -3.4028234e38"})
    void aWhollyMaskedRowIsSharedEqually(DType low, double filler) {
        try (var _ = Autocast.to(low)) {
            Tensor scores = row(1).matmul(row(1, 2));
            assertThat(scores.maskedFill(Tensor.of(new boolean[] {true, true}), filler)
                            .softmax(1)
                            .toFloatArray())
                    .containsExactly(0.5f, 0.5f);
            assertThat(scores.maskedFill(Tensor.of(new boolean[] {true, false}), -1e4)
                            .dtype())
                    .isEqualTo(low);
        }
    }

    @Test
    void aMarginSurvives() {
        try (var _ = Autocast.to(F16)) {
            assertThat(row(0).matmul(row(1)).add(1e-9).log().item()).isCloseTo(Math.log(1e-9), within(1e-5));
            assertThat(row(30).matmul(row(1))
                            .sigmoid()
                            .clamp(0, 1 - 1e-7)
                            .neg()
                            .log1p()
                            .item())
                    .isCloseTo(Math.log(0x1p-23), within(1e-5));
        }
    }
}
