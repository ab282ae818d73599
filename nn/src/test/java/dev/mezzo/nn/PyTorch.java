package dev.mezzo.nn;

import static dev.mezzo.testing.TensorAssertions.assertClose;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.Tolerance;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The tensors that scripts/fixtures/training.py recorded, in f64. */
final class PyTorch {
    private static final Properties RECORDED = new Properties();

    static {
        try (InputStream in = PyTorch.class.getResourceAsStream("pytorch.properties")) {
            RECORDED.load(in);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private PyTorch() {}

    static Tensor tensor(String name) {
        String line = Objects.requireNonNull(RECORDED.getProperty(name), name);
        int end = line.indexOf(']');
        double[] values =
                words(line.substring(end + 1)).mapToDouble(Double::parseDouble).toArray();
        return Tensor.of(values)
                .reshape(
                        words(line.substring(1, end)).mapToLong(Long::parseLong).toArray());
    }

    private static Stream<String> words(String text) {
        return Arrays.stream(text.split(" ")).filter(word -> !word.isEmpty());
    }

    static Map<String, Tensor> under(String prefix) {
        Map<String, Tensor> found = new TreeMap<>();
        RECORDED.stringPropertyNames().stream()
                .filter(name -> name.startsWith(prefix))
                .forEach(name -> found.put(name.substring(prefix.length()), tensor(name)));
        return found;
    }

    /** The values are of the order of 1, and recorded to nine digits. */
    static void assertMatches(Tensor actual, String name) {
        assertClose(actual, tensor(name), Tolerance.of(0, actual.dtype() == DType.F64 ? 1e-6 : 1e-5), name);
    }
}
