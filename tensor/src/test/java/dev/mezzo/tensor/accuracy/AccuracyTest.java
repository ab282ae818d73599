package dev.mezzo.tensor.accuracy;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The error bounds and special values of the elementary functions. */
class AccuracyTest {
    /** A new JVM starts with nothing compiled, and under -Xbatch it waits for each compilation. */
    @Test
    @Tag("heavy")
    void everyFunctionKeepsItsBoundColdAndCompiled() throws IOException, InterruptedException {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(List.of("-Xbatch", "-cp", System.getProperty("java.class.path"), UlpSweep.class.getName()));
        String stride = System.getProperty("mezzo.ulpStride");
        command.add(stride == null ? "16381" : stride);
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String table = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertThat(process.waitFor()).as("%s", table).isZero();
        if (stride != null) {
            System.out.print(table);
        }
    }

    @Test
    void powHasTheSpecialValuesOfTheJdk() {
        float infinity = Float.POSITIVE_INFINITY;
        float[] values = {0f, -0f, 0.25f, -0.25f, 0.5f, 1, -1, 2, -2, 3, -3, infinity, -infinity, Float.NaN};
        try (var _ = MemoryScope.open()) {
            for (float exponent : values) {
                float[] byNumber = Tensor.of(values).pow(exponent).toFloatArray();
                float[] byTensor =
                        Tensor.of(values).pow(Tensor.of(new float[] {exponent})).toFloatArray();
                for (int i = 0; i < values.length; i++) {
                    float expected = (float) StrictMath.pow(values[i], exponent);
                    assertEquals(expected, byNumber[i], values[i] + " ^ " + exponent);
                    assertEquals(expected, byTensor[i], values[i] + " ^ " + exponent);
                }
            }
        }
    }

    /** Two results that are each within 1 ULP are equal or neighbours. */
    @Test
    void expAndLogInF64AreBesideTheJdks() {
        SplittableRandom random = new SplittableRandom(1);
        double[] inputs = Stream.of(
                        DoubleStream.of(
                                0,
                                -0.0,
                                1,
                                Double.MIN_VALUE,
                                Double.MAX_VALUE,
                                Double.POSITIVE_INFINITY,
                                Double.NEGATIVE_INFINITY,
                                Double.NaN),
                        random.longs(20_000).mapToDouble(Double::longBitsToDouble),
                        random.doubles(20_000, -750, 715),
                        random.doubles(20_000, -2, 2))
                .flatMapToDouble(values -> values)
                .toArray();
        try (var _ = MemoryScope.open()) {
            double[] powers = Tensor.of(inputs).exp().toDoubleArray();
            double[] logarithms = Tensor.of(inputs).log().toDoubleArray();
            for (int i = 0; i < inputs.length; i++) {
                assertBeside(StrictMath.exp(inputs[i]), powers[i], inputs[i]);
                assertBeside(StrictMath.log(inputs[i]), logarithms[i], inputs[i]);
            }
        }
    }

    @Test
    void tanAndAtan2AreWithinFourUlp() {
        SplittableRandom random = new SplittableRandom(1);
        float[] y = new float[40_000];
        float[] x = new float[y.length];
        for (int i = 0; i < y.length; i++) {
            y[i] = i % 2 == 0 ? Float.intBitsToFloat(random.nextInt()) : random.nextFloat(-4, 4);
            x[i] = i % 2 == 0 ? Float.intBitsToFloat(random.nextInt()) : random.nextFloat(-4, 4);
        }
        try (var _ = MemoryScope.open()) {
            float[] tangents = Tensor.of(y).tan().toFloatArray();
            float[] angles = Tensor.of(y).atan2(Tensor.of(x)).toFloatArray();
            for (int i = 0; i < y.length; i++) {
                assertWithinFourUlp(StrictMath.tan(y[i]), tangents[i]);
                assertWithinFourUlp(StrictMath.atan2(y[i], x[i]), angles[i]);
            }
        }
    }

    private static void assertWithinFourUlp(double exact, double actual) {
        assertEquals(exact, actual, Double.isNaN(exact) ? 0 : 4.0 * Math.ulp((float) exact));
    }

    private static void assertBeside(double expected, double actual, double input) {
        assertEquals(expected, actual, Double.isFinite(expected) ? Math.ulp(expected) : 0, () -> "at " + input);
    }

    @Test
    void erfInF64() {
        double[] inputs =
                IntStream.rangeClosed(-700, 700).mapToDouble(i -> i / 100.0).toArray();
        try (var _ = MemoryScope.open()) {
            double[] results = Tensor.of(inputs).erf().toDoubleArray();
            for (int i = 0; i < inputs.length; i++) {
                double expected = ReferenceErf.erf(inputs[i]);
                assertEquals(expected, results[i], 1e-14 * Math.abs(expected), "at " + inputs[i]);
            }
        }
    }

    /** The values are mpmath's, at 30 digits. */
    @ParameterizedTest
    @CsvSource({
        "1e-10, 1.1283791670955126e-10, 0.99999999988716208",
        "0.25, 0.27632639016823693, 0.72367360983176307",
        "0.5, 0.52049987781304654, 0.47950012218695346",
        "1, 0.84270079294971487, 0.15729920705028513",
        "3, 0.99997790950300141, 2.2090496998585441e-5",
        "6, 1, 2.1519736712498913e-17",
        "7, 1, 4.1838256077794144e-23",
        "10, 1, 2.0884875837625448e-45"
    })
    void theReferenceErfIsRight(double x, double erf, double erfc) {
        assertThat(ReferenceErf.erf(x)).isCloseTo(erf, within(2e-15 * erf));
        assertThat(ReferenceErf.erfc(x)).isCloseTo(erfc, within(2e-15 * erfc));
    }
}
