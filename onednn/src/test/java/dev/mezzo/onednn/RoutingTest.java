package dev.mezzo.onednn;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.mezzo.amp.Autocast;
import dev.mezzo.kernels.Backend;
import dev.mezzo.kernels.Threads;
import dev.mezzo.kernels.internal.matmul.Accelerator;
import dev.mezzo.kernels.internal.matmul.Routing;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.testing.MemoryScoped;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Which products the default choice hands over on a CPU with bf16 units, and how. */
@MemoryScoped
class RoutingTest {
    private final SimulatedUnits units = new SimulatedUnits();
    private final int threads = Threads.count();

    @BeforeEach
    void simulate() {
        Threads.setCount(1);
        Routing.choose(Routing.Choice.AUTO, () -> units);
    }

    @AfterEach
    void restore() {
        Threads.setCount(threads);
        Backend.choose(Backend.AUTO);
    }

    private static long address(Tensor tensor) {
        return Handle.of(tensor).operand().address(0);
    }

    @Test
    void operandsAreHandedOverWhereTheyLie() {
        Tensor a = Tensor.ones(BF16, 128, 100).transpose(0, 1);
        Tensor b = Tensor.ones(BF16, 128, 200).slice(1, 8, 72);
        Tensor c = a.matmul(b);
        assertThat(units.calls).singleElement().satisfies(call -> {
            assertThat(new long[] {call.a(), call.b(), call.c()}).containsExactly(address(a), address(b), address(c));
            assertThat(call.product().a()).isEqualTo(new Accelerator.Form(BF16, 100, 128, 1, 100));
            assertThat(call.product().b()).isEqualTo(new Accelerator.Form(BF16, 128, 64, 200, 1));
        });
    }

    @Test
    void smallProductsAndDtypesWithoutUnitsStayInJava() {
        Tensor.ones(BF16, 64, 64).matmul(Tensor.ones(BF16, 64, 64));
        Tensor.ones(BF16, 8, 512).matmul(Tensor.ones(BF16, 512, 512));
        Tensor.ones(F16, 128, 128).matmul(Tensor.ones(F16, 128, 128));
        Tensor.ones(F32, 128, 128).matmul(Tensor.ones(BF16, 128, 128));
        assertThat(units.calls).isEmpty();
        assertThat(Backend.serving(BF16)).isEqualTo(Backend.ONEDNN);
        assertThat(Backend.serving(F16)).isEqualTo(Backend.JAVA);
        assertThat(Backend.explain(F16)).isEqualTo("this CPU has no units that multiply f16");
    }

    @Test
    void varyingNumbersOfTokensShareAFewShapesAndStayExact() {
        Tensor weight = Tensor.ones(BF16, 128, 96).requiresGrad(true);
        for (int tokens = 65; tokens <= 128; tokens += 7) {
            Tensor x = Tensor.ones(BF16, tokens, 96).requiresGrad(true);
            Tensor y = x.linear(weight, Tensor.ones(BF16, 128));
            weight.zeroGrad();
            y.backward(y.onesLike());

            assertThat(y.toFloatArray()).containsOnly(97f);
            assertThat(x.grad().toFloatArray()).containsOnly(128f);
            assertThat(weight.grad().toFloatArray()).containsOnly(tokens);
        }
        assertThat(units.calls).hasSize(30);
        assertThat(units.calls.stream().map(SimulatedUnits.Call::product).distinct())
                .hasSize(6);
    }

    @Test
    void aNaNStaysInItsRowWhateverTheInnerSize() {
        Tensor x = Tensor.ones(BF16, 128, 70);
        x.select(0, 5).fillInPlace(Double.NaN);
        Tensor y = x.linear(Tensor.ones(BF16, 128, 70), null);
        assertThat(units.calls).isNotEmpty();
        assertThat(y.isNaN().any(1).nonzero().toLongArray()).containsExactly(5);
    }

    private static Tensor leaf(long... shape) {
        return Tensor.ones(shape).requiresGrad(true);
    }

    private void assertProducts(int forward, int backward, Supplier<Tensor> operation) {
        units.calls.clear();
        Tensor y;
        try (var _ = Autocast.to(BF16)) {
            y = operation.get();
        }
        assertThat(units.calls).hasSize(forward);
        y.sum().backward();
        assertThat(units.calls)
                .hasSize(forward + backward)
                .allMatch(call -> call.product().a().dtype() == BF16);
    }

    @Test
    void everyOperationIsServedForwardAndBackward() {
        assertProducts(1, 2, () -> leaf(128, 96).linear(leaf(64, 96), leaf(64)));
        assertProducts(2, 4, () -> leaf(2, 128, 96).matmul(leaf(2, 96, 64)));
        assertProducts(2, 5, () -> leaf(64, 64).attention(leaf(128, 64), leaf(128, 64), AttentionOptions.FULL));
        assertProducts(0, 0, () -> leaf(2, 16, 14, 14).conv2d(leaf(32, 16, 3, 3), leaf(32), ConvOptions.DEFAULT));
        assertThat(units.convolutions)
                .allMatch(work -> work.factors() == BF16)
                .extracting(Accelerator.Filtering::pass)
                .containsExactly(Accelerator.Pass.values());
    }

    @Test
    void aLibraryThatCannotLoadLeavesJavaOrIsAnErrorIfAskedFor() {
        Supplier<Accelerator> broken = () -> {
            throw new IllegalStateException("oneDNN did not load");
        };
        Routing.choose(Routing.Choice.AUTO, broken);
        assertThat(Tensor.ones(BF16, 128, 128)
                        .matmul(Tensor.ones(BF16, 128, 128))
                        .toFloatArray())
                .containsOnly(128f);
        assertThat(Backend.explain(BF16)).isEqualTo("oneDNN did not load");
        assertThatIllegalStateException()
                .isThrownBy(() -> Routing.choose(Routing.Choice.ACCELERATOR, broken))
                .withMessageContainingAll("onednn is unavailable", "did not load", "choose auto or java");
        assertThat(Backend.chosen()).isEqualTo(Backend.AUTO);
    }
}
