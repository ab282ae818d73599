package dev.mezzo.amp;

import static dev.mezzo.amp.Rows.parameter;
import static dev.mezzo.amp.Rows.row;
import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

@MemoryScoped
class UserOperationTest {
    private static final Operation CUBE = Operation.named("cube");

    private final List<DType> seen = new ArrayList<>();

    private Tensor cube(Tensor input) {
        return CUBE.apply(
                call -> {
                    Tensor x = call.argument(0);
                    seen.add(x.dtype());
                    call.gradient(
                            0,
                            dy -> {
                                seen.add(dy.dtype());
                                return dy.mul(x).mul(x).mul(3);
                            },
                            x);
                    return x.mul(x).mul(x);
                },
                input);
    }

    @Test
    void followsItsRuleForwardAndBackward() {
        Map.of(Rule.ALWAYS, BF16, Rule.FOLLOW, F16, Rule.NEVER, F16, Rule.FP32, F32)
                .forEach((rule, dtype) -> {
                    seen.clear();
                    Tensor x = row(2).to(F16).requiresGrad(true);
                    try (var _ = Autocast.to(BF16, Policy.standard().with(CUBE, rule))) {
                        Tensor y = cube(x);
                        assertThat(Value.of(y)).isEqualTo(Value.of(row(8).to(dtype)));
                        assertThat(y.nominalDtype()).isEqualTo(rule == Rule.FP32 ? F32 : F16);
                        y.backward();
                    }
                    assertThat(seen).containsExactly(dtype, dtype);
                    assertThat(Value.of(x.grad())).isEqualTo(Value.of(row(12).to(F16)));
                });
    }

    @Test
    void withoutARuleItHasThatOfUnlistedOperations() {
        for (Policy policy : List.of(Policy.standard(), Policy.pytorchCpu())) {
            try (var _ = Autocast.to(BF16, policy)) {
                cube(row(1).matmul(row(2)));
            }
        }
        assertThat(seen).containsExactly(F32, BF16);
    }

    @Test
    void whatItCallsIsNeitherRecastNorTraced() {
        try (var _ = Autocast.to(F16);
                var trace = Trace.open()) {
            Tensor y = Operation.named("gram").apply(call -> call.argument(0).matmul(call.argument(0)), row(300));
            assertThat(y.item()).isEqualTo(90000);
            assertThat(trace.entries()).extracting(Trace.Entry::operation).containsExactly("gram");
        }
    }

    @Test
    void theTraceCuresItsOverflowToo() {
        Policy policy = Policy.standard().with(CUBE, Rule.ALWAYS);
        Trace trace = Trace.withChecks();
        try (trace;
                var _ = Autocast.to(F16, policy)) {
            assertThat(cube(row(100)).item()).isInfinite();
        }
        try (var _ = Autocast.to(F16, trace.culprit().orElseThrow().applyTo(policy))) {
            assertThat(cube(row(100)).item()).isEqualTo(1e6);
        }
    }

    @Test
    void severalResultsShareOneRuleAndAnUnusedOneHasAZeroGradient() {
        Tensor a = parameter(5, 7);
        Tensor b = parameter(2);
        List<Tensor> results = Operation.named("sumAndDifference")
                .applyMany(
                        call -> {
                            call.gradients(dy ->
                                    List.of(dy.get(0).add(dy.get(1)), dy.get(0).sub(dy.get(1))));
                            return List.of(
                                    call.argument(0).add(call.argument(1)),
                                    call.argument(0).sub(call.argument(1)));
                        },
                        a,
                        b);
        results.get(1).sum().backward();
        assertThat(a.grad().toFloatArray()).containsExactly(1, 1);
        assertThat(b.grad().item()).isEqualTo(-2);
    }

    @Test
    void misuseNamesTheOperation() {
        assertThatThrownBy(() -> Operation.named(" "))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining("blank");
        assertThatThrownBy(() -> CUBE.apply(call -> call.argument(1), row(1)))
                .hasMessageContaining("cube: there is no argument 1");
        assertThatThrownBy(() ->
                        CUBE.apply(call -> call.argument(0).neg(), parameter(1)).backward())
                .hasMessageContaining("cube has no gradient");
        Tensor misshapen = CUBE.apply(
                call -> {
                    call.gradient(0, _ -> row(1, 2, 3));
                    return call.argument(0).sum();
                },
                parameter(1, 2));
        assertThatThrownBy(misshapen::backward).hasMessageContaining("gradient of cube");
    }

    @Test
    void aUsersOperationStaysApartFromABuiltInOneOfItsName() {
        Operation own = Operation.named("matmul");
        try (var _ = Autocast.to(DType.BF16, Policy.standard().with(Operation.named("exp"), Rule.ALWAYS))) {
            assertThat(own.apply(call -> call.argument(0), row(1)).dtype()).isEqualTo(DType.F32);
            assertThat(row(1).exp().dtype()).isEqualTo(DType.F32);
        }
    }

    @Test
    void oneThatHasTheNameOfALaterBuiltInKeepsItsOwnRule() {
        Operation mine = Operation.named("conv1d");
        Tensor x = Tensor.ones(1, 1, 1);
        UnaryOperator<Tensor> call =
                input -> mine.apply(each -> each.argument(0).copy(), input);
        try (var _ = Autocast.to(BF16)) {
            assertThat(call.apply(x).dtype()).isEqualTo(F32);
        }
        try (var _ = Autocast.to(BF16, Policy.standard().with(mine, Rule.FP32))) {
            assertThat(call.apply(x.to(BF16)).dtype()).isEqualTo(F32);
            assertThat(x.conv1d(x, null, ConvOptions.DEFAULT).dtype()).isEqualTo(BF16);
        }
        assertThat(mine.name()).isEqualTo("conv1d");
    }
}
