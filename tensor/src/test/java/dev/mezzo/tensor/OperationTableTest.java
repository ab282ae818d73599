package dev.mezzo.tensor;

import static dev.mezzo.testing.TensorAssertions.assertClose;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.spi.Observer;
import dev.mezzo.tensor.spi.OperationInfo;
import dev.mezzo.tensor.support.Case;
import dev.mezzo.tensor.support.Samples;
import dev.mezzo.tensor.support.Values;
import dev.mezzo.testing.Arrangement;
import dev.mezzo.testing.GradientCheck;
import dev.mezzo.testing.Tolerance;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Every operation against PyTorch and against finite differences. To add a case, see {@code scripts/fixtures}. */
class OperationTableTest {
    private static final List<Case> CASES = Case.all();

    @Test
    void resultsAndGradientsArePyTorchs() {
        checkAll(CASES.stream(), each -> {
            for (DType dtype : each.dtypes()) {
                for (Arrangement arrangement : Samples.LAYOUTS) {
                    compare(each, dtype, arrangement);
                }
            }
        });
    }

    @Test
    void everyOperationIsInTheTable() {
        Set<String> seen = new HashSet<>();
        checkAll(CASES.stream().filter(each -> !each.refused), each -> {
            List<Tensor> inputs = each.tensors(DType.F32, Arrangement.CONTIGUOUS);
            try (var _ =
                    Observer.CURRENT.set(event -> seen.add(event.operation().name()))) {
                each.call.on(inputs, DType.F32);
            }
        });
        assertThat(OperationInfo.builtIns().keySet().stream().filter(name -> !seen.contains(name)))
                .as("operations missing from scripts/fixtures/operation_cases.py")
                .isEmpty();
    }

    @Test
    @Tag("heavy")
    void gradientsMatchFiniteDifferences() {
        checkAll(CASES.stream().filter(each -> !each.kinked && !each.seeds.isEmpty()), each -> {
            List<double[]> slopes = slopes(each);
            for (DType dtype : List.of(DType.F64, DType.F32)) {
                List<Tensor> inputs = each.tensors(dtype, Arrangement.CONTIGUOUS);
                List<Tensor> gradients =
                        each.backward(inputs, each.call.on(inputs, dtype), dtype, Arrangement.CONTIGUOUS);
                // A central difference is itself off by about the f64 roundoff over the step.
                Tolerance tolerance =
                        Tolerance.scaled(0, 1e-7 + (dtype == DType.F32 ? 18 * Tolerance.roundoff(dtype) : 0));
                for (int i = 0; i < slopes.size(); i++) {
                    assertClose(gradients.get(i), slopes.get(i), tolerance, dtype + " gradient " + i);
                }
            }
        });
    }

    /** Reports all the cases that fail, and not just the first. */
    private static void checkAll(Stream<Case> cases, Consumer<Case> check) {
        List<String> failures = new ArrayList<>();
        List<Case> chosen = cases.toList();
        for (Case each : chosen) {
            try (var _ = MemoryScope.open()) {
                check.accept(each);
            } catch (AssertionError | RuntimeException e) {
                failures.add(each + ": " + e);
            }
        }
        assertThat(chosen).isNotEmpty();
        assertEquals("", String.join("\n", failures));
    }

    private static void compare(Case each, DType dtype, Arrangement arrangement) {
        List<Tensor> inputs = each.tensors(dtype, arrangement);
        if (each.refused) {
            RuntimeException refusal = assertThrows(RuntimeException.class, () -> each.call.on(inputs, dtype));
            assertThat(refusal).isInstanceOfAny(IllegalArgumentException.class, IndexOutOfBoundsException.class);
            return;
        }
        String run = dtype + " " + arrangement;
        List<Tensor> results = each.call.on(inputs, dtype);
        compare(run + " result", results, each.results, dtype, Tolerance::ofResult);
        assertEquals(
                each.seeds.size(), results.stream().filter(Tensor::requiresGrad).count(), "results with gradients");
        if (!each.seeds.isEmpty()) {
            DType coarsest = Stream.concat(each.variables.stream(), each.seeds.stream())
                    .map(values -> values.dtype(dtype))
                    .max(Comparator.comparingDouble(Tolerance::roundoff))
                    .orElseThrow();
            List<Tensor> gradients = each.backward(inputs, results, dtype, arrangement);
            compare(run + " gradient", gradients, each.gradients, dtype, _ -> Tolerance.ofGradient(coarsest));
        }
    }

    private static void compare(
            String what,
            List<Tensor> actual,
            List<Values> expected,
            DType dtype,
            Function<DType, Tolerance> tolerance) {
        assertEquals(expected.size(), actual.size(), what);
        for (int i = 0; i < actual.size(); i++) {
            Tensor tensor = actual.get(i);
            assertEquals(expected.get(i).dtype(dtype), tensor.dtype(), what);
            assertArrayEquals(expected.get(i).shape, tensor.shape().toArray(), what);
            assertClose(tensor, expected.get(i).elements, tolerance.apply(tensor.dtype()), what + " " + i);
        }
    }

    /** Returns the central differences, in f64, of the results weighted by their seeds. */
    private static List<double[]> slopes(Case each) {
        List<Tensor> inputs = each.tensors(DType.F64, Arrangement.CONTIGUOUS);
        return GradientCheck.finiteDifferences(
                variables -> {
                    Iterator<Tensor> moved = variables.iterator();
                    List<Tensor> all = inputs.stream()
                            .map(input -> input.requiresGrad() ? moved.next() : input)
                            .toList();
                    return joined(each.call.on(all, DType.F64).stream().limit(each.seeds.size()));
                },
                inputs.stream().filter(Tensor::requiresGrad).toList(),
                joined(each.seeds.stream().map(seed -> Tensor.of(seed.elements))));
    }

    private static Tensor joined(Stream<Tensor> tensors) {
        return Tensor.cat(
                tensors.map(tensor -> tensor.to(DType.F64).reshape(tensor.numel()))
                        .toList(),
                0);
    }
}
