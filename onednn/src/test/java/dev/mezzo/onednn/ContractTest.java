package dev.mezzo.onednn;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import dev.mezzo.kernels.Casts;
import dev.mezzo.kernels.Threads;
import dev.mezzo.kernels.internal.matmul.Routing;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** What every back end owes, in every dtype. The oracles are plain loops, and Mezzo's scalar f64 operations. */
@ParameterizedClass(name = "{0} in {1}")
@MethodSource("subjects")
@MemoryScoped
class ContractTest {
    private static final int[] SIZES = {1, 2, 3, 7, 16, 17, 31, 33, 64, 65, 130};

    enum Engine {
        JAVA,
        ONEDNN,
        SIMULATED
    }

    private final Engine engine;
    private final DType dtype;
    private final int threads = Threads.count();

    ContractTest(Engine engine, DType dtype) {
        this.engine = engine;
        this.dtype = dtype;
    }

    static Stream<Arguments> subjects() {
        return Stream.of(Engine.values())
                .flatMap(engine -> Stream.of(F32, BF16, F16).map(dtype -> Arguments.of(engine, dtype)));
    }

    @BeforeEach
    void choose() {
        Threads.setCount(3);
        switch (engine) {
            case JAVA -> Backend.choose(Backend.JAVA);
            case SIMULATED -> Routing.choose(Routing.Choice.ACCELERATOR, SimulatedUnits::new);
            case ONEDNN -> {
                assumeTrue(
                        OS.LINUX.isCurrentOs() && System.getProperty("os.arch").equals("amd64"));
                Backend.choose(Backend.ONEDNN);
                assumeTrue(dtype == F32 || Backend.serving(dtype) == Backend.ONEDNN, Backend.explain(dtype));
            }
        }
        assertThat(Backend.serving(dtype)).isEqualTo(engine == Engine.JAVA ? Backend.JAVA : Backend.ONEDNN);
    }

    @AfterEach
    void restore() {
        Threads.setCount(threads);
        Backend.choose(Backend.AUTO);
    }

    /** Multiplies matrices, or equal batches of them, in plain loops. */
    private static double[] product(Tensor left, Tensor right) {
        double[] a = left.toDoubleArray();
        double[] b = right.toDoubleArray();
        int rows = (int) left.size(-2);
        int inner = (int) left.size(-1);
        int columns = (int) right.size(-1);
        double[] c = new double[a.length / inner * columns];
        for (int i = 0; i < c.length; i++) {
            int row = i / columns;
            for (int p = 0; p < inner; p++) {
                c[i] += a[row * inner + p] * b[(row / rows * inner + p) * columns + i % columns];
            }
        }
        return c;
    }

    /** Zero is added to make the signs of zeros alike. */
    private void assertRoundedOnce(double[] exact, Tensor actual) {
        double[] expected = Arrays.stream(exact)
                .map(value -> 0.0 + (dtype == F32 ? value : Casts.decode(Casts.encode(value, dtype), dtype)))
                .toArray();
        double[] found =
                Arrays.stream(actual.toDoubleArray()).map(value -> 0.0 + value).toArray();
        assertThat(Arrays.mismatch(found, expected))
                .as("the first wrong element of %s", actual.shape())
                .isEqualTo(-1);
    }

    private void checkRandomProduct(long seed) {
        try (var _ = MemoryScope.open()) {
            Operands operands = new Operands(seed, dtype);
            int batch = operands.oneOf(1, 1, 3);
            int inner = operands.oneOf(SIZES);
            Tensor a = operands.matrices(batch, operands.oneOf(SIZES), inner);
            Tensor b = operands.matrices(batch, inner, operands.oneOf(SIZES));
            assertRoundedOnce(product(a, b), a.matmul(b));
        }
    }

    @Test
    void oddSizesAndStridesGiveTheExactSumRoundedOnce() {
        IntStream.range(0, 150).forEach(this::checkRandomProduct);
    }

    @Test
    void aProductCutIntoTilesIsWhole() {
        for (int[] size : new int[][] {{401, 35, 70}, {40, 300, 515}, {4100, 5, 9}, {9, 5, 4100}}) {
            Operands operands = new Operands(size[0], dtype);
            Tensor a = operands.matrix(size[0], size[1]);
            Tensor b = operands.matrix(size[1], size[2]);
            assertRoundedOnce(product(a, b), a.matmul(b));
        }
    }

    @Test
    void emptyOperandsGiveEmptyResultsOrZeros() {
        Operands operands = new Operands(0, dtype);
        assertThat(operands.dense(0, 40).matmul(operands.dense(40, 50)).shape().toArray())
                .containsExactly(0, 50);
        assertThat(operands.dense(0, 4, 4)
                        .matmul(operands.dense(0, 4, 5))
                        .shape()
                        .toArray())
                .containsExactly(0, 4, 5);
        assertRoundedOnce(new double[2000], operands.dense(40, 0).matmul(operands.dense(0, 50)));
    }

    @Test
    void nanAndInfinityReachTheirOwnRowsAndColumns() {
        Operands operands = new Operands(1, dtype);
        Tensor a = operands.dense(37, 64);
        Tensor b = operands.dense(64, 45);
        a.select(0, 3).select(0, 5).fillInPlace(Double.NaN);
        a.select(0, 20).select(0, 0).fillInPlace(Double.POSITIVE_INFINITY);
        b.select(0, 63).select(0, 44).fillInPlace(Double.NEGATIVE_INFINITY);
        double[] expected = product(a, b);
        assertThat(expected).contains(Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY);
        assertRoundedOnce(expected, a.matmul(b));
    }

    @Test
    void manyPlatformAndVirtualThreadsMultiplyAtOnce() throws Exception {
        try (ExecutorService platform = Executors.newFixedThreadPool(6);
                ExecutorService virtual = Executors.newVirtualThreadPerTaskExecutor()) {
            List<Future<?>> runs = new ArrayList<>();
            for (int i = 0; i < 24; i++) {
                runs.add((i % 2 == 0 ? platform : virtual)
                        .submit(() -> IntStream.range(0, 8).forEach(this::checkRandomProduct)));
            }
            for (Future<?> run : runs) {
                run.get();
            }
        }
    }

    /** Returns an operation's result, and then the gradient of each argument. */
    private static List<Tensor> withGradients(Function<List<Tensor>, Tensor> operation, List<Tensor> given, Tensor dy) {
        List<Tensor> leaves =
                given.stream().map(x -> x.detach().requiresGrad(true)).toList();
        Tensor y = operation.apply(leaves);
        y.backward(dy);
        return Stream.concat(Stream.of(y), leaves.stream().map(Tensor::grad)).toList();
    }

    private static List<double[]> inF64(Function<List<Tensor>, Tensor> operation, List<Tensor> given, Tensor dy) {
        return withGradients(operation, given.stream().map(x -> x.to(F64)).toList(), dy.to(F64)).stream()
                .map(Tensor::toDoubleArray)
                .toList();
    }

    private void assertAllRoundedOnce(List<double[]> exact, List<Tensor> actual) {
        IntStream.range(0, exact.size()).forEach(i -> assertRoundedOnce(exact.get(i), actual.get(i)));
    }

    @Test
    void linearUnderAutocastRoundsItsWeightsAndTheirGradients() {
        Function<List<Tensor>, Tensor> linear = x -> x.get(0).linear(x.get(1), x.get(2));
        for (int seed = 0; seed < 20; seed++) {
            Operands operands = new Operands(seed, F32);
            int rows = operands.oneOf(5, 33, 300);
            int inputs = operands.oneOf(SIZES);
            int outputs = operands.oneOf(SIZES);
            List<Tensor> exact =
                    List.of(operands.matrix(rows, inputs), operands.dense(outputs, inputs), operands.dense(outputs));
            // Off by less than either half dtype can tell, and by enough to change sums that were not rounded first.
            List<Tensor> given = exact.stream()
                    .map(x -> dtype == F32 ? x : x.mul(1 + 0x1p-12 - 0x1p-20))
                    .toList();
            Tensor dy = operands.matrix(rows, outputs).to(dtype);
            List<double[]> expected = inF64(linear, exact, dy);
            try (var _ = Autocast.to(dtype)) {
                assertAllRoundedOnce(expected, withGradients(linear, given, dy));
            }
        }
    }

    @Test
    void convolutionAndItsGradientsAreExact() {
        assertConvolves(ConvOptions.DEFAULT.withPadding(1).withStride(1, 2).withGroups(2), 3, 3, 10);
        assertConvolves(ConvOptions.DEFAULT.withPadding(1), 4, 16, 32);
        assertConvolves(ConvOptions.DEFAULT.withPadding(2, 0).withDilation(2, 1).withStride(2), 1, 20, 24);
    }

    private void assertConvolves(ConvOptions options, long batch, long channels, long filters) {
        Function<List<Tensor>, Tensor> convolution = x -> x.get(0).conv2d(x.get(1), x.get(2), options);
        Operands operands = new Operands(2, dtype);
        List<Tensor> given = List.of(
                operands.dense(batch, channels * options.groups(), 9, 13),
                operands.dense(filters, channels, 3, 3),
                operands.dense(filters));
        Tensor dy = operands.dense(convolution.apply(given).shape().toArray());
        assertAllRoundedOnce(inF64(convolution, given, dy), withGradients(convolution, given, dy));
    }

    /** An accelerator rounds the weights and their gradients to the dtype, which adds to the result's own rounding. */
    @Test
    void attentionAndItsGradientsAreWithinAFewRoundings() {
        Function<List<Tensor>, Tensor> attention = x -> x.get(0).attention(x.get(1), x.get(2), AttentionOptions.CAUSAL);
        Operands operands = new Operands(3, dtype);
        List<Tensor> given = List.of(operands.dense(2, 75, 24), operands.dense(2, 75, 24), operands.dense(2, 75, 19));
        Tensor dy = operands.dense(2, 75, 19);
        List<double[]> exact = inF64(attention, given, dy);
        List<Tensor> actual = withGradients(attention, given, dy);
        double step = dtype == BF16 ? 0x1p-7 : dtype == F16 ? 0x1p-10 : 0x1p-19;
        for (int i = 0; i < exact.size(); i++) {
            double largest = Arrays.stream(exact.get(i)).map(Math::abs).max().orElseThrow();
            assertThat(actual.get(i).toDoubleArray()).containsExactly(exact.get(i), within(2 * step * largest));
        }
    }
}
