package dev.mezzo.amp;

import static dev.mezzo.amp.Rows.parameter;
import static dev.mezzo.amp.Rows.row;
import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.nn.Adam;
import dev.mezzo.nn.Gradients;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

@MemoryScoped(mayLeak = true)
class GradScalerTest {
    private static Sgd sgd(Tensor w, double rate) {
        return new Sgd(List.of(w), rate);
    }

    /** Takes one step in which every element of every parameter has this gradient. */
    private static boolean step(GradScaler scaler, Optimizer optimizer, double gradient) {
        try {
            scaler.backward(optimizer.parameters().getFirst().mul(gradient).sum());
            return scaler.step(optimizer);
        } finally {
            optimizer.zeroGrad();
        }
    }

    private static List<Value> state(Optimizer optimizer) {
        return Value.of(List.copyOf(optimizer.state().values()));
    }

    @Test
    void halvesOnOverflowAndDoublesAfterARunOfCleanSteps() {
        GradScaler scaler = GradScaler.of(F16, LossScale.dynamic(8, 2, 16, 2));
        Sgd optimizer = sgd(parameter(1), 0);
        List<Double> scales = new ArrayList<>();
        for (char kind : ".x.x.x......x....".toCharArray()) {
            assertThat(step(scaler, optimizer, kind == 'x' ? Double.POSITIVE_INFINITY : 1))
                    .isEqualTo(kind == '.');
            scales.add(scaler.scale());
        }
        assertThat(scales).map(Double::intValue).containsExactly(8, 4, 4, 2, 2, 2, 2, 4, 4, 8, 8, 16, 8, 8, 16, 16, 16);
        assertThat(scaler.skippedSteps()).isEqualTo(4);
    }

    @Test
    void theScaleDoesNotGrowWithoutEnd() {
        Tensor w = parameter(1);
        GradScaler scaler = GradScaler.of(F16, LossScale.dynamic(65536, 1, 1 << 24, 1));
        for (int i = 0; i < 200; i++) {
            step(scaler, sgd(w, 1), 0);
        }
        assertThat(scaler.scale()).isEqualTo(1 << 24);
        assertThat(w.item()).isEqualTo(1);
    }

    @Test
    void overflowThatPersistsAtTheLowestScaleIsReportedAndDamagesNothing() {
        Tensor w = parameter(1);
        Sgd optimizer = sgd(w, 0.5);
        GradScaler scaler = GradScaler.of(F16);
        int quiet = 16 + 9;
        for (int i = 0; i < quiet; i++) {
            assertThat(step(scaler, optimizer, Double.NaN)).isFalse();
        }
        for (int i = quiet; i < 200; i++) {
            assertThatThrownBy(() -> step(scaler, optimizer, Double.NaN))
                    .isInstanceOf(ArithmeticException.class)
                    .hasMessageContainingAll("lowest loss scale, 1.0", "Trace.withChecks()");
        }
        assertThat(step(scaler, optimizer, 1)).isTrue();
        assertThat(w.item()).isEqualTo(0.5);
        assertThat(step(scaler, optimizer, Double.NaN)).isFalse();
    }

    @Test
    void aFixedScaleSkipsButNeverMoves() {
        GradScaler scaler = GradScaler.of(F16, LossScale.fixed(1000));
        Tensor w = parameter(1);
        assertThat(step(scaler, sgd(w, 1), Double.NaN)).isFalse();
        assertThat(step(scaler, sgd(w, 1), 0.5)).isTrue();
        assertThat(scaler.scale()).isEqualTo(1000);
        assertThat(w.item()).isCloseTo(0.5, within(1e-7));
    }

    @Test
    void clippingSeesTrueGradients() {
        Tensor w = parameter(0, 0);
        GradScaler scaler = GradScaler.of(F16, LossScale.fixed(1024));
        scaler.backward(w.mul(row(3, 4)).sum());
        assertThat(Gradients.clipNorm(List.of(w), 1)).isEqualTo(5);
        scaler.step(sgd(w, 1));
        assertThat(w.toFloatArray()).containsExactly(new float[] {-0.6f, -0.8f}, within(1e-7f));
    }

    @Test
    void gradientsAccumulateAcrossBatchesAndScales() {
        Tensor w = parameter(0);
        GradScaler scaler = GradScaler.of(F16, LossScale.dynamic(4, 1, 64, 1));
        scaler.backward(w.mul(1));
        scaler.backward(w.mul(2));
        scaler.step(sgd(w, 0));
        assertThat(scaler.scale()).isEqualTo(8);
        scaler.backward(w.mul(4));
        assertThat(w.grad().item()).isEqualTo(7);
    }

    @Test
    void anOverflowIsRememberedUntilTheGradientsAreZeroed() {
        Tensor w = parameter(1);
        Sgd optimizer = sgd(w, 1);
        GradScaler scaler = GradScaler.of(F16);
        scaler.backward(w.mul(Double.POSITIVE_INFINITY));
        scaler.backward(w.mul(1));
        w.grad().clampInPlace(-1, 1);
        assertThat(scaler.step(optimizer)).isFalse();
        assertThat(scaler.step(optimizer)).isFalse();
        assertThat(scaler.scale()).isEqualTo(32768);
        optimizer.zeroGrad();
        assertThat(step(scaler, optimizer, 1)).isTrue();
        assertThat(w.item()).isZero();
    }

    @Test
    void severalOptimizersStepTogetherOrNotAtAll() {
        Tensor a = parameter(1);
        Tensor b = parameter(1);
        Optimizer first = new Adam(List.of(a), 0.5);
        Optimizer second = new Sgd(List.of(b), 0.5, 0.9);
        List<List<Value>> before = List.of(state(first), state(second));
        GradScaler scaler = GradScaler.of(F16);
        scaler.backward(a.add(b.mul(Double.NaN)));
        assertThat(scaler.step(first, second)).isFalse();
        assertThat(List.of(state(first), state(second))).isEqualTo(before);
        assertThat(List.of(a.item(), b.item())).containsOnly(1.0);
        assertThat(scaler.step(first)).isTrue();
        assertThat(scaler.scale()).isEqualTo(32768);
        first.zeroGrad();
        second.zeroGrad();
        scaler.backward(a.add(b));
        assertThat(scaler.step(first, second)).isTrue();
        assertThat(List.of(first.steps(), second.steps())).containsExactly(2L, 1L);
        assertThat(b.item()).isEqualTo(0.5);
        first.free();
        second.free();
    }

    @Test
    void switchedOffItIsPlainBackwardAndStep() {
        Tensor w = row(1).to(F16).requiresGrad(true);
        Sgd optimizer = sgd(w, 1);
        GradScaler scaler = GradScaler.of(BF16);
        assertThat(scaler.scale()).isEqualTo(1);
        assertThat(step(scaler, optimizer, 4)).isTrue();
        assertThat(w.item()).isEqualTo(-3);
        optimizer.free();
    }

    @Test
    void aLoadedScalerCarriesOnWhereTheSavedOneWas() {
        LossScale schedule = LossScale.dynamic(8, 1, 64, 2);
        GradScaler saved = GradScaler.of(F16, schedule);
        Sgd optimizer = sgd(parameter(1), 0);
        step(saved, optimizer, Double.NaN);
        step(saved, optimizer, 1);
        GradScaler off = GradScaler.of(F32);
        off.loadState(saved.state());
        assertThat(off.scale()).isEqualTo(1);
        GradScaler loaded = GradScaler.of(F16, schedule);
        loaded.loadState(off.state());
        assertThat(loaded.scale()).isEqualTo(4);
        assertThat(loaded.skippedSteps()).isEqualTo(1);
        step(loaded, optimizer, 1);
        assertThat(loaded.scale()).isEqualTo(8);
        loaded.loadState(GradScaler.of(BF16).state());
        assertThat(loaded.scale()).isEqualTo(64);
    }

    @Test
    void misuseSaysWhatToDo() {
        GradScaler scaler = GradScaler.of(F16);
        assertThatThrownBy(
                        () -> scaler.backward(row(1).to(F16).requiresGrad(true).sum()))
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContaining("keep parameters in F32 or BF16");
        Sgd optimizer = sgd(parameter(1), 1);
        assertThatThrownBy(() -> scaler.step(optimizer, optimizer)).hasMessageContaining("pass each once");
        assertThatThrownBy(() -> LossScale.dynamic(1, 2, 4, 1)).hasMessageContaining("in that order");
        assertThatThrownBy(() -> LossScale.dynamic(1, 1, 1, 0)).hasMessageContaining("1 or more");
        assertThatThrownBy(() -> scaler.loadState(Map.of())).hasMessageContaining("missing scale");
        for (double bad : new double[] {0, -1, Double.NaN, Double.POSITIVE_INFINITY}) {
            assertThatThrownBy(() -> LossScale.fixed(bad)).isInstanceOf(IllegalArgumentException.class);
            Map<String, Tensor> state = new HashMap<>(scaler.state());
            state.put("scale", Tensor.scalar(bad, F64));
            assertThatThrownBy(() -> scaler.loadState(state)).hasMessageContaining("positive, finite scale");
        }
        assertThat(scaler.scale()).isEqualTo(65536);
    }

    @Test
    void aModelWhoseGradientsUnderflowLearnsOnlyWithTheScaler() {
        assertThat(errorLeftByTraining(GradScaler.of(F32))).isEqualTo(1);
        assertThat(errorLeftByTraining(GradScaler.of(F16))).isLessThan(1e-3);
    }

    /** Fits a linear map in f16 under a tiny loss weight, and returns the share of the error that is left. */
    private static double errorLeftByTraining(GradScaler scaler) {
        Generator random = Generator.seeded(1);
        Tensor inputs = random.randn(32, 4);
        Tensor targets = inputs.matmul(random.randn(4, 1));
        Layer model = new Linear(4, 1, random);
        Optimizer optimizer = new Sgd(model.parameters(), 0.2 * 0x1p26);
        double before = model.forward(inputs).mseLoss(targets).item();
        for (int i = 0; i < 40; i++) {
            try (var _ = Autocast.to(F16)) {
                scaler.backward(model.forward(inputs).mseLoss(targets).mul(0x1p-26));
            }
            scaler.step(optimizer);
            optimizer.zeroGrad();
        }
        double after = model.forward(inputs).mseLoss(targets).item();
        model.free();
        return after / before;
    }
}
