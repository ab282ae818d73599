package dev.mezzo.tensor;

import static dev.mezzo.tensor.support.Samples.vector;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.Memory;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import org.junit.jupiter.api.Test;

@MemoryScoped
class AutogradTest {
    private static Tensor leaf(float... values) {
        return vector(values).requiresGrad(true);
    }

    @Test
    void recordingTurnsOffAndOnAndNests() {
        Tensor x = leaf(1);
        try (var _ = Autograd.off()) {
            assertThat(x.exp().requiresGrad()).isFalse();
            assertThat(x.flip().requiresGrad()).isFalse();
            try (var _ = Autograd.on()) {
                assertThat(x.exp().requiresGrad()).isTrue();
            }
            assertThat(Autograd.isOn()).isFalse();
        }
        assertThat(x.exp().requiresGrad()).isTrue();
    }

    @Test
    void noGradientFlowsThroughDetach() {
        Tensor x = leaf(3);
        x.mul(x.detach()).backward();
        assertThat(x.grad().item()).isEqualTo(3);
    }

    @Test
    void gradientsAddUpUntilZeroed() {
        Tensor x = leaf(3);
        x.mul(2).backward();
        x.mul(x).backward();
        assertThat(x.grad().item()).isEqualTo(8);
        x.zeroGrad();
        assertThat(x.grad()).isNull();
    }

    @Test
    void leavesShareTheirGradientWithNothing() {
        Tensor a = leaf(1, 2);
        Tensor b = leaf(3, 4);
        Tensor seed = vector(1, 1);
        a.add(b).backward(seed);
        a.backward(seed);
        assertThat(a.grad().toFloatArray()).containsExactly(2, 2);
        assertThat(b.grad().toFloatArray()).containsExactly(1, 1);
        assertThat(seed.toFloatArray()).containsExactly(1, 1);
    }

    @Test
    void onePassServesSeveralOutputsThatDependOnEachOther() {
        Tensor x = leaf(3);
        Tensor square = x.mul(x);
        Autograd.backward(List.of(square, square.mul(x)), List.of(vector(10), vector(1)));
        assertThat(x.grad().item()).isEqualTo(10 * 6 + 27);
    }

    @Test
    void unusedResultsCountAsZero() {
        Tensor x = leaf(1, 2, 3);
        x.unbind(0).get(1).add(x.split(2, 0).getLast().mul(5)).backward();
        assertThat(x.grad().toFloatArray()).containsExactly(0, 1, 5);
    }

    @Test
    void aGraphMayBeAHundredThousandDeep() {
        long live = Memory.liveBytes();
        for (boolean runsBackward : new boolean[] {true, false}) {
            try (var _ = MemoryScope.open()) {
                Tensor x = Tensor.scalar(1.0).requiresGrad(true);
                Tensor y = x.add(x);
                for (int i = 1; i < 100_000; i++) {
                    Tensor before = y;
                    y = y.add(x);
                    before.free();
                }
                if (runsBackward) {
                    y.backward();
                    assertThat(x.grad().item()).isEqualTo(100_001);
                }
            }
            assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
        }
    }

    @Test
    void aSecondPassOverSavedValuesIsRefusedAndChangesNothing() {
        Tensor x = leaf(3);
        Tensor loss = x.mul(x).add(x);
        loss.backward();
        assertThatIllegalStateException()
                .isThrownBy(loss::backward)
                .withMessageContainingAll("mul", "Autograd.keepGraph()");
        assertThat(x.grad().item()).isEqualTo(7);
    }

    @Test
    void savedValuesOutliveTheirScope() {
        Tensor x = leaf(3);
        Tensor loss;
        try (var _ = MemoryScope.open()) {
            loss = x.mul(x).mul(x).keep();
        }
        loss.backward();
        assertThat(x.grad().item()).isEqualTo(27);
    }

    @Test
    void aFailingPassLeaksNothingAndLeavesRecordingOn() {
        Operation failing = Operation.named("failing");
        long live = Memory.liveBytes();
        try (var _ = MemoryScope.open()) {
            Tensor x = Tensor.ones(1000).requiresGrad(true);
            Tensor broken = failing.apply(
                    call -> {
                        call.gradient(0, dy -> {
                            throw new ArithmeticException(dy.exp().shape().toString());
                        });
                        return call.argument(0).copy();
                    },
                    x.exp());
            assertThatThrownBy(broken.mul(x).tanh().sum()::backward).isInstanceOf(ArithmeticException.class);
        }
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
        assertThat(Autograd.isOn()).isTrue();
    }

    @Test
    void aCustomGradientIsSummedToItsArgumentsShape() {
        Tensor x = leaf(2);
        Operation.named("spread")
                .apply(
                        call -> {
                            call.gradient(0, dy -> dy);
                            return call.argument(0).repeat(3);
                        },
                        x)
                .backward(vector(1, 2, 4));
        assertThat(x.grad().toFloatArray()).containsExactly(7);
    }

    @Test
    void misuseIsExplained() {
        assertThatIllegalStateException().isThrownBy(vector(1)::backward).withMessageContaining("requiresGrad(true)");
        assertThatIllegalArgumentException().isThrownBy(leaf(1, 2)::backward).withMessageContainingAll("[2]", "sum()");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> leaf(1, 2).backward(vector(1)))
                .withMessageContainingAll("[1]", "[2]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Tensor.arange(2).requiresGrad(true))
                .withMessageContaining("I64");
        assertThatIllegalStateException()
                .isThrownBy(() -> leaf(1).exp().requiresGrad(false))
                .withMessageContaining("detach()");
        Tensor opaque = Operation.named("opaque").apply(call -> call.argument(0).copy(), leaf(1));
        assertThatIllegalStateException().isThrownBy(opaque::backward).withMessageContaining("opaque has no gradient");
    }
}
