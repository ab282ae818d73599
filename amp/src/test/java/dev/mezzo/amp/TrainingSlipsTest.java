package dev.mezzo.amp;

import static dev.mezzo.amp.Rows.parameter;
import static dev.mezzo.amp.Rows.row;
import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.CustomOptimizer;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

/** A slip in a training loop gives the right result or an exception that names the fix. */
@MemoryScoped(mayLeak = true)
class TrainingSlipsTest {
    private final Generator random = Generator.seeded(0);

    private Tensor lossIn(DType precision, Layer model) {
        try (var _ = Autocast.to(precision)) {
            return model.forward(Tensor.ones(1, 2)).sum().mul(1e-8);
        }
    }

    @Test
    void aPlainBackwardPassThroughF16IsRefusedByTheScaler() {
        Linear model = new Linear(2, 1, random);
        Optimizer optimizer = new Sgd(model.parameters(), 1);
        GradScaler scaler = GradScaler.of(F16);
        lossIn(F16, model).backward();
        assertThatIllegalStateException()
                .isThrownBy(() -> scaler.step(optimizer))
                .withMessageContaining("scaler.backward");
        assertThatIllegalStateException()
                .isThrownBy(() -> GradScaler.of(BF16).step(optimizer))
                .withMessageContaining("GradScaler.of(DType.F16)");
        optimizer.zeroGrad();

        scaler.backward(lossIn(F16, model));
        assertThat(model.weight().grad().toFloatArray()[0]).isCloseTo(1e-8f, withinPercentage(0.1));
        // A penalty that never was in f16 needs no scale.
        model.weight().pow(2).sum().backward();
        assertThat(scaler.step(optimizer)).isTrue();
    }

    @Test
    void anOptimizerRefusesToLeaveOutWhatItsModelGainedLater() {
        Layer model = new Sequential(new Linear(2, 2, random), new Linear(2, 1, random));
        Optimizer optimizer = new Sgd(model.parameters(), 1);
        Linear replacement = new Linear(2, 2, random);
        Layers.replace(model, "0", replacement);
        lossIn(F32, model).backward();
        assertThatIllegalStateException()
                .isThrownBy(optimizer::step)
                .withMessageContainingAll("'0.weight'", "addGroup");

        Optimizer second = new Sgd(replacement.parameters(), 1);
        assertThat(Optimizer.stepTogether(optimizer, second)).isTrue();
    }

    @Test
    void zeroingBetweenBackwardAndStepIsRefused() {
        Layer model = new Linear(2, 1, random);
        Optimizer optimizer = new Sgd(model.parameters(), 1);
        lossIn(F32, model).backward();
        optimizer.zeroGrad();
        assertThatIllegalStateException().isThrownBy(optimizer::step).withMessageContaining("zeroGrad()");
        // As for a discriminator, whose gradients from the generator's loss are thrown away.
        lossIn(F32, model).backward();
        optimizer.step();
        assertThat(optimizer.steps()).isOne();
    }

    @Test
    void aLayerThatWasNeverRegisteredMustHaveNothingToLearn() {
        Linear forgotten = new Linear(2, 2, random);
        Layer model = new Sequential(Activation.of(forgotten::forward));
        assertThatIllegalStateException()
                .isThrownBy(() -> lossIn(F32, model))
                .withMessageContainingAll("'0'", "Linear", "child(", "freeze");
        forgotten.requiresGrad(false);
        assertThat(model.forward(Tensor.ones(1, 2)).toFloatArray())
                .isEqualTo(forgotten.forward(Tensor.ones(1, 2)).toFloatArray());
    }

    @Test
    void aTiedLayerMadeOnTheWayAndAHooksProbeNeedNoRegistering() {
        Linear first = new Linear(2, 2, false, random);
        Linear probe = new Linear(2, 2, random);
        Layer model = new Sequential(first, Activation.of(x -> new Linear(first.weight(), null).forward(x)));
        try (var _ = Layers.hook(
                first,
                (inputs, layer) -> List.of(probe.forward(layer.apply(inputs).getFirst())))) {
            lossIn(F32, model).backward();
        }
        assertThat(probe.weight().grad()).isNotNull();
    }

    @Test
    void aDropoutThatWasNeverRegisteredDoesNotDropInEvaluation() {
        Layer model = Activation.of(new Dropout(0.5, random)::forward);
        model.eval();
        assertThatIllegalStateException()
                .isThrownBy(() -> model.forward(Tensor.ones(4)))
                .withMessageContainingAll("Dropout", "child(");
    }

    private static Tensor timesUnsaved(Tensor input, Tensor factor) {
        return Operation.named("times")
                .apply(
                        call -> {
                            call.gradient(0, dy -> dy.mul(factor));
                            return call.argument(0).mul(factor);
                        },
                        input)
                .sum();
    }

    @Test
    void aRuleMayReadWhatItDidNotSaveOnlyWhileThatIsUnchanged() {
        Tensor w = parameter(1);
        Tensor factor = row(3);
        timesUnsaved(w, factor).backward();
        assertThat(w.grad().item()).isEqualTo(3);

        Tensor changed = timesUnsaved(w, factor);
        factor.mulInPlace(2);
        assertThatIllegalStateException()
                .isThrownBy(changed::backward)
                .withMessageContainingAll("times", "changed in place", "saved");
        Tensor freed = timesUnsaved(w, factor);
        factor.free();
        assertThatIllegalStateException()
                .isThrownBy(freed::backward)
                .withMessageContainingAll("times", "freed", "saved")
                .withMessageNotContaining("keep()");
    }

    @Test
    void aRuleMayWriteToATensorThatTheProgramHasReset() {
        Tensor seen = row(7);
        Tensor loss = Operation.named("spy")
                .apply(
                        call -> {
                            call.gradient(0, dy -> {
                                seen.addInPlace(dy);
                                return dy;
                            });
                            return call.argument(0);
                        },
                        parameter(1))
                .sum();
        seen.fillInPlace(0);
        loss.backward();
        assertThat(seen.item()).isOne();
    }

    @Test
    void theGradientsOfAPassThatFailedMidwayAreNotStepped() {
        Tensor early = parameter(1);
        Tensor late = parameter(1);
        Optimizer optimizer = new Sgd(List.of(early, late), 1);
        Tensor factor = row(3);
        Tensor loss = timesUnsaved(early, factor).add(late.sum());
        factor.free();
        assertThatIllegalStateException().isThrownBy(loss::backward);
        optimizer.step();
        assertThat(List.of(late.item(), optimizer.skippedSteps())).containsExactly(1.0, 1L);
    }

    @Test
    void anUpdateThatIsNotFiniteMovesNoParameterOfAnyOptimizer() {
        Tensor first = parameter(4);
        Tensor second = parameter(-4);
        Tensor other = parameter(1);
        Optimizer roots = new CustomOptimizer(List.of(first, second), 1, List.of("count")) {
            @Override
            protected void update(Step step) {
                step.state("count").addInPlace(1);
                step.weight().copyInPlace(step.weight().sqrt());
            }
        };
        Optimizer plain = new Sgd(List.of(other), 1);
        first.add(second).add(other).sum().backward();
        assertThat(GradScaler.of(F32).step(plain, roots)).isFalse();
        assertThat(List.of(
                        first.item(),
                        second.item(),
                        other.item(),
                        roots.state().get("0.count").item()))
                .containsExactly(4.0, -4.0, 1.0, 0.0);
        assertThat(List.of(plain.steps(), roots.steps(), plain.skippedSteps(), roots.skippedSteps()))
                .containsExactly(0L, 0L, 1L, 1L);
    }

    @Test
    void tyingAFrozenWeightLeavesItFrozen() {
        Embedding table = new Embedding(3, 2, random);
        table.requiresGrad(false);
        assertThat(new Linear(table.weight(), null).weight().requiresGrad()).isFalse();
        assertThat(new Embedding(table.weight()).weight().requiresGrad()).isFalse();
        assertThat(new Linear(Tensor.ones(2, 2), null).weight().requiresGrad()).isTrue();
    }

    @Test
    void logsumexpGivesNoShareToMinusInfinityAndAllToPlusInfinity() {
        float none = Float.NEGATIVE_INFINITY;
        Tensor x = Tensor.of(new float[] {none, none, none, 2}, 2, 2).requiresGrad(true);
        x.logsumexp(1).logsumexp(0).backward();
        assertThat(x.grad().toFloatArray()).containsExactly(0, 0, 0, 1);

        Tensor y = Tensor.of(new float[] {-none, 5, -none, 1, 1, none}, 2, 3).requiresGrad(true);
        y.logsumexp(1).backward(Tensor.ones(2));
        assertThat(y.grad().toFloatArray()).containsExactly(0.5f, 0, 0.5f, 0.5f, 0.5f, 0);
    }

    @Test
    void aLayerThatIsCastDoesNotLeadAKernelPastItsScales() {
        ScaledTensor weight = ScaledTensor.of(random.randn(64, 64), ScaledFormat.E4M3.perBlock(1, 1));
        class Holder extends Layer {
            Holder() {
                buffer("codes", weight.codes());
                buffer("scales", weight.scales());
            }

            @Override
            protected Tensor compute(Tensor x) {
                return x.linear(weight, null);
            }
        }
        Layer model = new Holder();
        model.to(BF16);
        assertThat(List.<ThrowingCallable>of(
                        () -> model.forward(Tensor.ones(1, 64)),
                        weight::toTensor,
                        () -> Tensor.arange(2).embedding(weight)))
                .allSatisfy(use ->
                        assertThatIllegalStateException().isThrownBy(use).withMessageContaining("BufferOption.WIDE"));
    }

    @Test
    void aRecomputedLayerLeaksNothingWhateverItReturns() {
        Layer inner = new Linear(64, 64, random);
        Tensor x = random.randn(64, 64);
        long live = Memory.liveBytes();
        try (var _ = MemoryScope.open()) {
            var _ = Autograd.recompute(() -> {
                Tensor y = inner.forward(x).tanh();
                return List.of(y, y, x, y.exp().keep().sin());
            });
        }
        assertThat(Memory.liveBytes()).isEqualTo(live);
    }

    @Test
    void aThreadThatReadsADeferredResultDoesNotSeeALaterWriteToItsInput() {
        for (int round = 0; round < 60; round++) {
            try (var _ = MemoryScope.open()) {
                Tensor x = Tensor.ones(1 << 18);
                long pause = 20_000L * (round % 15);
                var _ = Fusion.run(() -> {
                    Tensor y = x.add(1).mul(2);
                    var sum = CompletableFuture.supplyAsync(() -> y.sum().item(), Thread.ofPlatform()::start);
                    LockSupport.parkNanos(pause);
                    x.fillInPlace(0);
                    assertThat(sum.join()).isEqualTo(4 << 18);
                    return y;
                });
            }
        }
    }
}
