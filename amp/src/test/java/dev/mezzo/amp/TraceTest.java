package dev.mezzo.amp;

import static dev.mezzo.amp.Rows.parameter;
import static dev.mezzo.amp.Rows.row;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sequential;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.OperationInfo;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

@MemoryScoped(mayLeak = true)
class TraceTest {
    private static Trace traced(Runnable code) {
        try (var trace = Trace.withChecks();
                var _ = Autocast.to(F16)) {
            code.run();
            return trace;
        }
    }

    private static String diagnosis(Runnable code) {
        return traced(code).culprit().orElseThrow().toString();
    }

    /** Attention written out, whose raw scores are beyond f16 although the scaled ones are small. */
    private static final class Scores extends Layer {
        private final Linear keys = child("keys", new Linear(Tensor.eye(2, F32).mul(300), null));

        @Override
        protected Tensor compute(Tensor input) {
            Tensor projected = keys.forward(input);
            return projected.matmul(projected.transpose(0, 1)).div(90000);
        }
    }

    @Test
    void anOverflowingModelIsDiagnosedAndTheSuggestedOverrideCuresIt() {
        Layer model = new Sequential(new Scores());
        Supplier<Tensor> loss = () -> model.forward(Tensor.eye(2, F32)).crossEntropy(Tensor.arange(2));
        Trace.Culprit culprit =
                traced(() -> assertThat(loss.get().item()).isNaN()).culprit().orElseThrow();
        assertThat(culprit)
                .hasToString("matmul in layer 0 overflowed f16 (its inputs reach 300, and its results 9.00e+04);"
                        + " keep it in f32 with policy.with(\"matmul\", Rule.NEVER)");
        Policy cured = culprit.applyTo(Policy.standard());
        assertThat(cured).isEqualTo(Policy.standard().with("matmul", Rule.NEVER));
        Optimizer optimizer = new Sgd(model.parameters(), 1e4);
        GradScaler scaler = GradScaler.of(F16);
        try (var trace = Trace.withChecks();
                var _ = Autocast.to(F16, cured)) {
            double first = loss.get().item();
            assertThat(first).isCloseTo(Math.log(1 + Math.exp(-1)), within(1e-6));
            scaler.backward(loss.get());
            assertThat(scaler.step(optimizer)).isTrue();
            assertThat(loss.get().item()).isLessThan(first - 0.01);
            assertThat(trace.culprit()).isEmpty();
        }
        model.free();
    }

    @Test
    void aUsersOwnHalfNeedsTheFp32Rule() {
        Tensor half = row(12).to(F16);
        Trace.Culprit culprit = traced(half::exp).culprit().orElseThrow();
        assertThat(culprit.override()).contains(Rule.FP32);
        try (var _ = Autocast.to(F16, culprit.applyTo(Policy.standard()))) {
            assertThat(half.exp().item()).isFinite();
        }
    }

    @Test
    void anArgumentThatOverflowsAsItIsReadIsCaught() {
        assertThat(diagnosis(() -> row(70000).matmul(row(0)))).contains("matmul overflowed f16", "7.00e+04", "NEVER");
    }

    @Test
    void masksAreNotBlamed() {
        Tensor mask = Tensor.of(new boolean[] {false, true});
        for (double fill : new double[] {-1e9, Double.NEGATIVE_INFINITY}) {
            Trace trace = traced(() -> {
                Tensor scores = parameter(1).matmul(row(1, 2));
                scores.maskedFill(mask, fill).mul(0.5).softmax(1).select(1, 0).backward();
                Tensor.where(mask, Tensor.scalar((float) fill), scores).softmax(1);
                scores.detach().pad(new long[] {0, 1}, fill).addInPlace(1).softmax(1);
            });
            assertThat(trace.culprit()).isEmpty();
        }
    }

    @Test
    void aMaskHidesNoLaterFault() {
        Tensor mask = Tensor.of(new boolean[] {false, true});
        assertThat(diagnosis(() -> row(300).matmul(row(1, 2))
                        .maskedFill(mask, Double.NEGATIVE_INFINITY)
                        .mul(300)))
                .startsWith("mul overflowed f16");
        assertThat(diagnosis(() ->
                        row(1, 2).maskedFill(mask, Double.NEGATIVE_INFINITY).mul(0)))
                .startsWith("mul made NaN from infinite inputs");
    }

    @Test
    void noOverrideIsSuggestedWhereNoneWouldHelp() {
        Map<String, Runnable> faults = Map.of(
                "log made NaN from finite inputs, and would in f32 too",
                        () -> row(-1).log().exp(),
                "div made an infinity from finite inputs", () -> row(1).div(0),
                "neg was given NaN", () -> row(Float.NaN).neg(),
                "to overflowed f16", () -> row(70000).to(F16),
                "mulInPlace made values that are not finite in f16",
                        () -> row(300).to(F16).mulInPlace(300),
                "arange made values that are not finite in f16", () -> Tensor.arange(70000, 70002, 1, F16));
        faults.forEach((finding, code) -> {
            Trace.Culprit culprit = traced(code).culprit().orElseThrow();
            assertThat(culprit.toString()).startsWith(finding);
            assertThat(culprit.applyTo(Policy.standard())).isEqualTo(Policy.standard());
        });
    }

    @Test
    void aGradientThatOverflowsIsNamedAndItsOverrideWorks() {
        Tensor w = parameter(1);
        Runnable step = () -> row(300).matmul(w).sum().mul(300).backward();
        Trace.Culprit culprit = traced(step).culprit().orElseThrow();
        assertThat(culprit.toString())
                .startsWith("the gradient of matmul overflowed f16")
                .contains("loss scale");
        w.zeroGrad();
        try (var _ = Autocast.to(F16, culprit.applyTo(Policy.standard()))) {
            step.run();
        }
        assertThat(w.grad().item()).isEqualTo(90000);
    }

    @Test
    void aGradientThatOverflowsBetweenOperationsIsNamed() {
        Runnable summed = () -> {
            Tensor shared = row(1).matmul(parameter(1));
            shared.mul(40000).add(shared.sub(1).mul(40000)).backward();
        };
        Runnable scaled = () -> GradScaler.of(F16).backward(row(1).matmul(parameter(1)));
        for (Runnable code : List.of(summed, scaled)) {
            assertThat(diagnosis(code)).startsWith("the gradient of matmul began from a gradient too large for f16");
        }
    }

    @Test
    void entriesCountWhatOverflowedAndWhatWasFlushed() {
        Tensor right = row(1, 1e-10f, 0, 40000);
        assertThat(traced(() -> row(2).matmul(right)).entries())
                .containsExactly(new TraceEntry(
                        OperationInfo.builtIns().get("matmul"),
                        "",
                        false,
                        Optional.of(Rule.ALWAYS),
                        List.of(F32, F32),
                        List.of(F16, F16),
                        List.of(F16),
                        Optional.of(new TraceChecks(4, 80000, 1, 1, 1, 2 * (double) 1e-10f / 2))));
    }

    @Test
    void checksReachTheEndOfALargeStridedResult() {
        Tensor values = Tensor.zeros(2, 40000);
        values.select(0, 1).select(0, 39999).fillInPlace(1e6);
        assertThat(traced(() -> values.transpose(0, 1).to(F16))
                        .entries()
                        .getLast()
                        .checks())
                .contains(new TraceChecks(80000, 1e6, 1, 1, 0, 0));
    }

    @Test
    void theTableHasARowForEachOperationOfEachLayer() {
        Layer model = new Sequential(new Linear(row(3, 0.5f), null));
        Tensor input = row(2, 4);
        Trace trace = traced(() ->
                model.forward(input).flatten().relu().relu().sum().mul(0x1p-30).backward());
        assertThat(trace.table()).isEqualTo("""
                layer  operation  rule    in (given>read)  out   largest  overflow  flushed  error  grad largest  overflow  flushed    error
                0      linear     ALWAYS  f32>f16          f16      8.00         0        0      0          0.00         0        0        0
                -      relu x2    FOLLOW  f16              f16      8.00         0        0      0          0.00         0        0        0
                -      sum        NEVER   f16>f32          f32      8.00         0        0      0          0.00         0   100.0%  1.0e+00
                -      mul        FOLLOW  f32              f32  7.45e-09         0        0      0      9.31e-10         0        0        0""");
        model.free();
    }

    @Test
    void tracesNestAndStopWhenClosed() {
        Trace outer = Trace.open();
        Trace inner = Trace.open();
        row(1).neg();
        assertThatThrownBy(outer::close)
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContaining("out of order");
        inner.close();
        row(1).exp();
        outer.close();
        row(1).abs();
        assertThat(inner.entries()).extracting(Trace.Entry::operation).containsExactly("neg");
        assertThat(outer.entries()).extracting(Trace.Entry::operation).containsExactly("neg", "exp");
        assertThat(outer.table()).doesNotContain("overflow");
        assertThatThrownBy(outer::culprit).hasMessageContaining("Trace.withChecks()");
    }
}
