package dev.mezzo.testing;

import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;
import static dev.mezzo.testing.GradientCheck.assertGradients;
import static dev.mezzo.testing.GradientCheck.assertSecondGradients;
import static dev.mezzo.testing.TensorAssertionsTest.failure;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@MemoryScoped
class GradientCheckTest {
    private static final UnaryOperator<Tensor> RIGHT =
            cube((dy, x) -> dy.mul(x).mul(x).mul(3));

    private static UnaryOperator<Tensor> cube(BinaryOperator<Tensor> rule) {
        return input -> Operation.named("cube")
                .apply(
                        call -> {
                            Tensor x = call.argument(0);
                            call.gradient(0, dy -> rule.apply(dy, x), x);
                            return x.mul(x).mul(x);
                        },
                        input);
    }

    private static Tensor input(DType dtype) {
        return Tensor.of(new double[] {0.3, -1.2, 2, 0.7}, 2, 2).to(dtype);
    }

    @Provide
    Arbitrary<TensorSample> inputs() {
        return TensorArbitrary.tensors().dtypes(F64, F32).sizes(0, 3).between(-3, 3);
    }

    @Property(tries = 40, seed = "1")
    void aRightRulePasses(@ForAll("inputs") TensorSample x) {
        assertSecondGradients(RIGHT, x.tensor());
    }

    @ParameterizedTest
    @EnumSource(names = {"F64", "F32"})
    void aWrongGradientIsCaught(DType dtype) {
        List<UnaryOperator<Tensor>> faulty = List.of(
                cube((dy, x) -> dy.mul(x).mul(x).mul(3.03)),
                cube((_, x) -> x.mul(x).mul(3)),
                cube((dy, x) -> dy.transpose(0, 1).mul(x).mul(x).mul(3)),
                x -> x.detach().exp());
        for (var function : faulty) {
            assertThat(failure(() -> assertGradients(function, input(dtype))))
                    .contains("gradient by input 0", "elements differ");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"F64", "F32"})
    void aWrongSecondGradientIsCaughtThoughTheFirstIsRight(DType dtype) {
        var forgetsX = cube((dy, x) -> dy.mul(x.detach()).mul(x).mul(3));
        var forgetsDy = cube((dy, x) -> dy.detach().mul(x).mul(x).mul(3));
        assertGradients(forgetsX, input(dtype));
        assertGradients(forgetsDy, input(dtype));
        assertThat(failure(() -> assertSecondGradients(forgetsX, input(dtype)))).contains("second gradient by input 0");
        assertThat(failure(() -> assertSecondGradients(forgetsDy, input(dtype))))
                .contains("by the result's gradient");
    }

    @ParameterizedTest
    @EnumSource(names = {"F64", "F32"})
    void everyFloatingInputIsCheckedAndLeftAsItWas(DType dtype) {
        Tensor targets = Tensor.of(new long[] {2, 0}), x = input(dtype).requiresGrad(true);
        List<Tensor> inputs =
                List.of(targets, x, Generator.seeded(1).randn(2, 3).to(dtype));
        assertSecondGradients(in -> in.get(1).matmul(in.get(2)).crossEntropy(in.get(0)), inputs);
        assertThat(failure(() ->
                        assertGradients(in -> in.get(1).matmul(in.get(2).detach()), inputs)))
                .contains("input 2");
        assertThat(x.grad()).isNull();
        assertThat(inputs.get(2).requiresGrad()).isFalse();
    }

    @Test
    void whatCannotBeCheckedDoesNotPass() {
        assertThat(failure(() -> assertGradients(Tensor::log, input(F64)))).contains("not finite");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> assertGradients(RIGHT, input(DType.BF16)))
                .withMessageContaining("BF16");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> assertGradients(RIGHT, Tensor.arange(3)))
                .withMessageContaining("I64");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> assertGradients(x -> x.gt(0), input(F64)))
                .withMessageContaining("BOOL");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> assertGradients(RIGHT, Tensor.ones(1 << 17)))
                .withMessageContaining("at most");
    }
}
