package dev.mezzo.amp;

import static dev.mezzo.amp.Rows.parameter;
import static dev.mezzo.amp.Rows.row;
import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

@MemoryScoped(mayLeak = true)
class AutocastTest {
    private static DType productDtype() {
        return row(2).matmul(row(3)).dtype();
    }

    @Test
    void scopesNestAndRestoreTheOuterOneEvenOnAnException() {
        try (var _ = Autocast.to(BF16)) {
            try (var _ = Autocast.to(F16)) {
                assertThat(productDtype()).isEqualTo(F16);
                try (var _ = Autocast.off()) {
                    assertThat(productDtype()).isEqualTo(F32);
                }
                assertThat(productDtype()).isEqualTo(F16);
            }
            assertThatThrownBy(() -> {
                        try (var _ = Autocast.to(F16)) {
                            row(1, 2).matmul(row(1, 2));
                        }
                    })
                    .isInstanceOf(IllegalArgumentException.class);
            assertThat(productDtype()).isEqualTo(BF16);
        }
        assertThat(productDtype()).isEqualTo(F32);
    }

    @Test
    void anInnerScopeInheritsThePolicyUnlessGivenOne() {
        try (var _ = Autocast.to(BF16, Policy.standard().with("matmul", Rule.NEVER));
                var _ = Autocast.off();
                var _ = Autocast.to(F16)) {
            assertThat(productDtype()).isEqualTo(F32);
            try (var _ = Autocast.to(F16, Policy.standard())) {
                assertThat(productDtype()).isEqualTo(F16);
            }
        }
    }

    @Test
    void anotherThreadIsUnaffectedUntilHandedTheSettings() {
        try (var _ = Autocast.to(BF16, Policy.tvmRelax())) {
            Autocast.Settings settings = Autocast.current();
            assertThat(settings).isEqualTo(new AutocastSettings(BF16, Policy.tvmRelax()));
            assertThat(onAnotherThread(AutocastTest::productDtype)).isEqualTo(F32);
            assertThat(onAnotherThread(() -> {
                        try (var _ = settings.open()) {
                            return productDtype();
                        }
                    }))
                    .isEqualTo(BF16);
        }
    }

    @Test
    void closingOutOfOrderOrElsewhereThrowsAndChangesNothing() {
        try (var outer = Autocast.to(F16);
                var inner = Autocast.to(F16)) {
            assertThatThrownBy(outer::close)
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessageContaining("try-with-resources");
            assertThatThrownBy(() -> onAnotherThread(() -> {
                        inner.close();
                        return 0;
                    }))
                    .hasCauseInstanceOf(IllegalStateException.class);
            inner.close();
            assertThat(productDtype()).isEqualTo(F16);
        }
        assertThat(productDtype()).isEqualTo(F32);
    }

    @Test
    void onlyFourDtypesAreTargets() {
        for (DType dtype : DType.values()) {
            if (!Machine.isRecastable(dtype) && dtype != DType.I8) {
                assertThatThrownBy(() -> Autocast.to(dtype))
                        .isInstanceOf(IllegalArgumentException.class)
                        .hasMessageContainingAll(dtype.name(), "use F16, BF16 or I8");
            }
        }
        assertThat(Autocast.current().dtype()).isEqualTo(F32);
    }

    @Test
    void anExceptedLayerAndItsChildrenStayInF32() {
        List<Layer> layers = new ArrayList<>();
        for (int i = 0; i < 11; i++) {
            layers.add(new Sequential(new Linear(row(1), null)));
        }
        Layer model = new Sequential(layers);
        try (var _ = Autocast.to(F16, Policy.standard().exceptLayer("1"));
                var trace = Trace.open()) {
            model.forward(row(1));
            assertThat(trace.entries())
                    .filteredOn(entry -> entry.results().equals(List.of(F32)))
                    .singleElement()
                    .satisfies(entry -> {
                        assertThat(entry.layer()).isEqualTo("1.0");
                        assertThat(entry.rule()).contains(Rule.NEVER);
                    });
        }
        model.free();
    }

    @Test
    void neverLeavesAUsersHalfAloneAndRestoresALoweredResult() {
        Tensor half = row(12).to(F16);
        Tensor lowered;
        try (var _ = Autocast.to(F16)) {
            lowered = row(3).matmul(row(4));
            assertThat(half.exp().dtype()).isEqualTo(F16);
            assertThat(lowered.exp().item()).isCloseTo(Math.exp(12), within(0.04));
        }
        assertThat(lowered.dtype()).isEqualTo(F16);
        assertThat(lowered.add(70000).item()).isEqualTo(70012);
    }

    @Test
    void tensorsModelledOnALoweredOneAreWhatTheyWouldBeWithoutAutocast() {
        try (var _ = Autocast.to(F16)) {
            Tensor lowered = row(3).matmul(row(4));
            assertThat(lowered.zerosLike().exp().dtype()).isEqualTo(F32);
            assertThat(lowered.onesLike().exp().dtype()).isEqualTo(F32);
            assertThat(Tensor.ampMulticast(List.of(lowered, row(1).to(F16))))
                    .extracting(Tensor::dtype)
                    .containsExactly(F32, F32);
        }
    }

    @Test
    void rangesCountPastWhatHalfCanHold() {
        try (var _ = Autocast.to(F16)) {
            Tensor range = Tensor.arange(Tensor.scalar(2049f), Tensor.scalar(70000f), Tensor.scalar(1f), F32);
            assertThat(range.numel()).isEqualTo(70000 - 2049);
            assertThat(range.toFloatArray()).startsWith(2049, 2050).endsWith(69999);
            assertThat(Tensor.arange(69998.0, 70000.0, 1.0, F32).toFloatArray()).containsExactly(69998, 69999);
            assertThat(Tensor.linspace(Tensor.scalar(1f), Tensor.scalar(70001f), 3, F32)
                            .toFloatArray())
                    .containsExactly(1, 35001, 70001);
        }
    }

    @Test
    void aWeightChangedInPlaceIsNotStale() {
        Tensor w = parameter(1);
        try (var _ = Autocast.to(BF16)) {
            assertThat(row(2).matmul(w).item()).isEqualTo(2);
            try (var _ = Autograd.off()) {
                w.addInPlace(2);
            }
            assertThat(row(2).matmul(w).item()).isEqualTo(6);
        }
    }

    @Test
    void aWeightFirstUsedWithoutGradientsStillGetsOne() {
        Tensor w = parameter(3);
        try (var _ = Autocast.to(BF16)) {
            try (var _ = Autograd.off()) {
                row(2).linear(w, null);
            }
            row(2).linear(w, null).backward();
        }
        assertThat(Value.of(w.grad())).isEqualTo(Value.of(row(2)));
    }

    @Test
    void aTiedWeightsGradientsAreSummedInItsOwnDtype() {
        Tensor w = parameter(1);
        try (var _ = Autocast.to(BF16)) {
            row(256).matmul(w).add(row(1).matmul(w)).backward();
        }
        assertThat(w.grad().item()).isEqualTo(257);
    }

    @Test
    void backwardUsesTheDtypesOfForwardOnAnyThreadAndInAnyScope() {
        Tensor w = parameter(1);
        Tensor loss;
        try (var _ = Autocast.to(BF16)) {
            loss = row(131072).matmul(w);
        }
        double gradient = onAnotherThread(() -> {
            try (var _ = Autocast.to(F16)) {
                loss.backward();
                return w.grad().item();
            }
        });
        assertThat(gradient).isEqualTo(131072);
    }

    @Test
    void aBiasBeyondF16WidensTheSum() {
        try (var _ = Autocast.to(F16)) {
            assertThat(Value.of(row(2).matmul(row(3)).add(row(70000)))).isEqualTo(Value.of(row(70006)));
        }
    }

    @Test
    void wideningAnArgumentAllocatesNothing() {
        try (var _ = Autocast.to(BF16)) {
            Tensor lowered = Tensor.ones(128, 1).matmul(Tensor.ones(1, 128).requiresGrad(true));
            long resultBytes = 4 * lowered.numel();
            assertThat(peakBytesOf(lowered::exp)).isEqualTo(resultBytes);
            assertThat(peakBytesOf(() -> lowered.softmax(1))).isEqualTo(resultBytes);
            assertThat(peakBytesOf(lowered::sum)).isLessThan(resultBytes / 16);
        }
    }

    @Test
    void castingAWeightAllocatesNothing() {
        Tensor weight = Tensor.ones(128, 128).requiresGrad(true);
        for (DType low : List.of(F16, BF16)) {
            for (long rows : new long[] {1, 16}) {
                Tensor input = Tensor.ones(rows, 128).requiresGrad(true);
                try (var _ = Autocast.to(low)) {
                    assertThat(peakBytesOf(() -> input.linear(weight, null))).isEqualTo(2 * input.numel());
                    assertThat(peakBytesOf(() -> input.matmul(weight))).isEqualTo(2 * input.numel());
                }
            }
        }
    }

    private static long peakBytesOf(Supplier<Tensor> code) {
        try (var _ = MemoryScope.open()) {
            // Whatever earlier tests dropped must not be freed in the middle of the measurement.
            Memory.trim();
            Memory.resetPeak();
            long before = Memory.liveBytes();
            assertThat(code.get().numel()).isPositive();
            return Memory.peakBytes() - before;
        }
    }

    private static <T> T onAnotherThread(Supplier<T> code) {
        Supplier<T> scoped = () -> {
            try (var _ = MemoryScope.open()) {
                return code.get();
            }
        };
        return CompletableFuture.supplyAsync(scoped, task -> new Thread(task).start())
                .join();
    }

    @Test
    void anAttentionMaskIsNeverLowered() {
        Tensor ones = Tensor.ones(4, 1);
        Tensor values = Tensor.of(new float[] {2, 4}, 2, 1);
        float never = Float.NEGATIVE_INFINITY;
        // In f16 the second row would see no key, and the third would be NaN.
        Tensor mask = Tensor.of(new float[] {0, -1e9f, -1e9f, -1e9f, 0, 70000, never, never}, 4, 2);
        for (boolean learned : List.of(false, true)) {
            AttentionOptions options = AttentionOptions.FULL.withMask(mask.requiresGrad(learned));
            try (var _ = Autocast.to(F16)) {
                Tensor y = ones.attention(Tensor.ones(2, 1), values, options);
                assertThat(y.dtype()).isEqualTo(F16);
                assertThat(y.toFloatArray()).containsExactly(2, 3, 4, 0);
            }
        }
    }

    @Test
    void aModelKeepsItsPathsWhenAnotherChainHoldsIt() {
        Layer model = new Sequential(new Linear(row(1), null));
        new Sequential(Activation.relu(), model).forward(row(1));
        try (var _ = Autocast.to(BF16, Policy.standard().exceptLayer("0"))) {
            assertThat(model.forward(row(1)).dtype()).isEqualTo(F32);
        }
    }
}
