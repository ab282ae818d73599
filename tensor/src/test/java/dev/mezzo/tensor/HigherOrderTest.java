package dev.mezzo.tensor;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.support.Case;
import dev.mezzo.tensor.support.Samples;
import dev.mezzo.testing.Arrangement;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Gradients of gradients, against finite differences in f64. */
final class HigherOrderTest {
    private static final double STEP = 1e-6;
    private static final List<Case> CASES = Case.all().stream()
            .filter(each -> !each.kinked && !each.seeds.isEmpty())
            .toList();

    /** The sine makes the results' gradients vary too, so that a linear operation has a second derivative. */
    private static Tensor derivative(Case each, List<Tensor> inputs, DType dtype, int order, long seed) {
        if (order == 0) {
            List<Tensor> results = each.call.on(inputs, dtype);
            return IntStream.range(0, each.seeds.size())
                    .mapToObj(i -> results.get(i)
                            .to(DType.F64)
                            .mul(0.25)
                            .sin()
                            .mul(each.seeds.get(i).tensor(DType.F64, Arrangement.CONTIGUOUS))
                            .sum())
                    .reduce(Tensor::add)
                    .orElseThrow();
        }
        Tensor lower = derivative(each, inputs, dtype, order - 1, seed);
        List<Tensor> variables = inputs.stream().filter(Tensor::requiresGrad).toList();
        if (!lower.requiresGrad()) {
            return Tensor.scalar(0.0);
        }
        Generator directions = Generator.seeded(seed + order);
        return Autograd.gradients(lower, variables).stream()
                .map(gradient -> gradient.to(DType.F64)
                        .mul(directions.randn(gradient.shape().toArray()))
                        .sum())
                .reduce(Tensor::add)
                .orElseThrow();
    }

    private static double below(Case each, int order, long seed, double step) {
        Generator directions = Generator.seeded(seed + order);
        List<Tensor> moved = each.tensors(DType.F64, Arrangement.CONTIGUOUS).stream()
                .map(x -> !x.requiresGrad()
                        ? x
                        : x.detach()
                                .add(directions
                                        .randn(x.shape().toArray())
                                        .to(DType.F64)
                                        .mul(step))
                                .requiresGrad(true))
                .toList();
        return derivative(each, moved, DType.F64, order - 1, seed).item();
    }

    private static void checkEveryOperation(int order, long seed) {
        List<String> failures = new ArrayList<>();
        int checked = 0;
        for (Case each : CASES) {
            long before = Memory.liveBytes();
            try (var _ = MemoryScope.open()) {
                double expected = (below(each, order, seed, STEP) - below(each, order, seed, -STEP)) / (2 * STEP);
                for (DType dtype : Double.isFinite(expected) ? List.of(DType.F64, DType.F32) : List.<DType>of()) {
                    Arrangement arrangement = Samples.LAYOUTS.get(Math.floorMod(seed + checked++, 4));
                    double found = derivative(each, each.tensors(dtype, arrangement), dtype, order, seed)
                            .item();
                    if (!(Math.abs(found - expected)
                            <= (dtype == DType.F64 ? 1e-6 : 2e-4) * (1 + Math.abs(expected)))) {
                        failures.add("%s in %s: %s, not %s".formatted(each, dtype, found, expected));
                    }
                }
            } catch (RuntimeException e) {
                failures.add(each + ": " + e);
            }
            if (Memory.liveBytes() > before) {
                failures.add(each + " leaks");
            }
        }
        assertThat(String.join("\n", failures)).isEmpty();
        assertThat(checked).isGreaterThan(CASES.size());
    }

    @Property(tries = 2, seed = "1", shrinking = ShrinkingMode.OFF)
    void everyOperationHasSecondDerivatives(@ForAll long seed) {
        checkEveryOperation(2, seed);
    }

    @Tag("heavy")
    @Test
    void everyOperationHasThirdDerivatives() {
        checkEveryOperation(3, 0);
    }

    @Test
    void aGradientInALossCounts() {
        try (var _ = MemoryScope.open()) {
            Tensor w = Tensor.scalar(1f).requiresGrad(true);
            Tensor g = Autograd.gradients(w.pow(3), List.of(w)).getFirst();
            w.pow(3).add(g.pow(2)).backward();
            assertThat(w.grad().item()).isEqualTo(39);

            Tensor cube = w.pow(3);
            try (var _ = Autograd.off()) {
                assertThat(Autograd.gradients(cube, List.of(w)).getFirst().requiresGrad())
                        .isFalse();
            }
        }
    }

    private static double secondDerivativeOfCubeAtTwo(boolean savesSquare) {
        try (var _ = MemoryScope.open()) {
            Tensor w = Tensor.scalar(2f).requiresGrad(true);
            Tensor cube = Operation.named("cube")
                    .apply(
                            call -> {
                                Tensor x = call.argument(0), square = x.mul(x);
                                call.gradient(
                                        0,
                                        dy -> dy.mul(savesSquare ? square : x.mul(x))
                                                .mul(3),
                                        savesSquare ? square : x);
                                return square.mul(x);
                            },
                            w);
            Tensor first = Autograd.gradients(cube, List.of(w)).getFirst();
            assertThat(first.item()).isEqualTo(12);
            return Autograd.gradients(first, List.of(w)).getFirst().item();
        }
    }

    @Test
    void aUsersRuleHasAGradientIfItReadsArgumentsAndResults() {
        assertThat(secondDerivativeOfCubeAtTwo(false)).isEqualTo(12);
        assertThatThrownBy(() -> secondDerivativeOfCubeAtTwo(true))
                .hasMessageContainingAll("cube", "neither an argument nor a result");
    }
}
