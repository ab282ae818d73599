package dev.mezzo.testing;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.testing.AutocastLaws.assertAutocastLaws;
import static dev.mezzo.testing.TensorAssertionsTest.failure;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.amp.Rule;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.LayerNorm;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import java.util.function.Supplier;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;

@MemoryScoped
class AutocastLawsTest {
    private static final Operation SQUARE = Operation.named("square");

    private static Tensor square(Tensor x) {
        return SQUARE.apply(call -> call.argument(0).mul(call.argument(0)), x);
    }

    private static Tensor input() {
        return Generator.seeded(1).randn(4, 4);
    }

    @Provide
    Arbitrary<TensorSample> rows() {
        return TensorArbitrary.tensors()
                .shape(TensorArbitrary.ANY, 8)
                .sizes(1, 5)
                .between(-2, 2);
    }

    @Property(tries = 15, seed = "1")
    void aModelKeepsTheLaws(@ForAll("rows") TensorSample sample) {
        Generator random = Generator.seeded(0);
        Layer model = new Sequential(new Linear(8, 16, random), new LayerNorm(16), new Linear(16, 4, random));
        Tensor x = sample.tensor();
        Supplier<Tensor> code =
                () -> square(model.forward(x)).softmax(-1).add(x.exp().mean());
        assertAutocastLaws(code);
        assertAutocastLaws(code, DType.I8, Policy.standard());
        model.free();
    }

    @Test
    void rightCodeMayWriteInPlaceBranchAndBeInfinite() {
        Tensor x = input();
        assertAutocastLaws(() -> {
            Tensor buffer = Tensor.zeros(2, 4, 4);
            buffer.select(0, 0).copyInPlace(x.matmul(x));
            buffer.select(0, 1).copyInPlace(x);
            return buffer.logSoftmax(-1)
                    .add(x.div(x.matmul(x).abs().max().item()).exp());
        });
        assertAutocastLaws(() -> x.matmul(x).maskedFill(x.gt(0), Double.NEGATIVE_INFINITY));
        assertAutocastLaws(() -> x.to(x.matmul(x).nominalDtype()).exp());
        assertAutocastLaws(() -> x.gt(0));
    }

    @Test
    void aCastByHandBreaksTheLawOfNever() {
        Tensor x = input();
        assertThat(failure(
                        () -> assertAutocastLaws(() -> square(x.to(x.matmul(x).dtype())))))
                .contains("square has the rule NEVER", "reads [BF16] in place of [F32]");
        assertThat(failure(() -> assertAutocastLaws(
                        () -> square(x.to(Autocast.current().dtype()).to(F32)))))
                .contains("square has the rule NEVER", "lost bits");
    }

    @Test
    void anOperationThatRoundsInsideBreaksItToo() {
        Tensor x = input();
        assertThat(failure(() -> assertAutocastLaws(() -> {
                    DType low = Autocast.current().dtype();
                    return SQUARE.apply(call -> call.argument(0).to(low).pow(2).to(F32), x);
                })))
                .contains("another result from the same arguments");
    }

    @Test
    void aPolicyThatOverflowsIsCaught() {
        Tensor x = Tensor.of(new float[] {1, 300});
        Policy lowered = Policy.standard().with(SQUARE, Rule.ALWAYS);
        assertAutocastLaws(() -> square(x));
        assertAutocastLaws(() -> square(x), BF16, lowered);
        assertThat(failure(() -> assertAutocastLaws(() -> square(x), F16, lowered)))
                .contains("under F16, 1 of 2 elements are no longer finite", "[1]", "90000.0", "square");
    }

    @Test
    void aPolicyThatLosesTheDigitsIsCaught() {
        Tensor angles = Tensor.of(new float[] {1001, 2003});
        assertAutocastLaws(angles::sin);
        assertThat(failure(() ->
                        assertAutocastLaws(angles::sin, BF16, Policy.standard().with("sin", Rule.ALWAYS))))
                .contains("not near", "2 of 2 elements differ");
    }

    @Test
    void codeThatDoesNotRepeatIsRefused() {
        Generator random = Generator.seeded(0);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> assertAutocastLaws(() -> random.randn(3)))
                .withMessageContaining("two runs");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> assertAutocastLaws(() -> Tensor.ones(1), F32, Policy.standard()));
    }
}
