package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.States;
import dev.mezzo.tensor.spi.Tensors;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/**
 * Keeps f16 gradients from underflowing by scaling the loss. Each gradient is unscaled as it reaches its parameter, so
 * a program never holds a scaled one, and may clip or accumulate them as it does in f32. For one thread at a time.
 *
 * {@snippet :
 * scaler.backward(loss);
 * Gradients.clipNorm(model.parameters(), 1);
 * scaler.step(optimizer);
 * optimizer.zeroGrad();
 * }
 */
public final class GradScaler implements Stateful {
    /** One bad batch is skipped; this many in a row mean that the model no longer learns. */
    private static final int PATIENCE = 10;

    private final DType precision;
    private final boolean enabled;
    private final LossScale schedule;
    private double scale;
    private long cleanSteps;
    private long skippedSteps;
    private long overflowsAtMin;
    private boolean unadapted;
    private boolean overflowed;

    /** Whether the program takes its backward passes through this scaler. */
    private boolean ranBackward;

    private GradScaler(DType precision, LossScale schedule) {
        this.precision = precision;
        this.enabled = precision == DType.F16;
        this.schedule = schedule;
        this.scale = schedule.initial;
    }

    /** Returns a {@link LossScale#DYNAMIC} scaler that scales for {@code F16} only, so one loop serves every precision. */
    public static GradScaler of(DType dtype) {
        return of(dtype, LossScale.DYNAMIC);
    }

    /** As {@link #of(DType)}, with a fixed scale or other bounds. */
    public static GradScaler of(DType dtype, LossScale schedule) {
        return new GradScaler(Objects.requireNonNull(dtype, "GradScaler.of: the dtype is null"), schedule);
    }

    /** Returns what the next loss will be multiplied by, which is 1 when this scaler is off. */
    public double scale() {
        return enabled ? scale : 1;
    }

    /** Returns how many times {@link #step} has declined to step. */
    public long skippedSteps() {
        return skippedSteps;
    }

    /**
     * Runs the backward pass of the scaled loss, and adds true gradients to the parameters'.
     *
     * @throws IllegalStateException if this scaler is on and a parameter is f16
     */
    public void backward(Tensor loss) {
        if (enabled) {
            overflowed |= !Tensors.scaledBackward(loss, scale);
        } else {
            loss.backward();
        }
        unadapted = true;
        ranBackward = true;
    }

    /**
     * Steps all the optimizers, or none if a gradient of theirs is not finite or has overflowed since it was zeroed, and
     * tells whether they stepped. It does so in every precision. Then adapts the scale, if there has been a backward pass since it last did.
     *
     * @throws ArithmeticException from the tenth skipped step in a row that no lower scale could help
     * @throws IllegalStateException if a gradient came through autocast's f16, and not from this scaler's {@link #backward}
     */
    public boolean step(Optimizer... optimizers) {
        // A scaler for F32 is the way to ask for no scaling.
        if (precision != DType.F32
                && Arrays.stream(optimizers)
                        .flatMap(optimizer -> optimizer.parameters().stream())
                        .anyMatch(Tensors::hasUnscaledGradient)) {
            throw new IllegalStateException(
                    "GradScaler.step: a gradient came through f16 without a loss scale, so its small values are lost; "
                            + (enabled
                                    ? "call scaler.backward(loss) in place of loss.backward()"
                                    : "make the scaler with GradScaler.of(DType.F16), and call scaler.backward(loss)"));
        }
        boolean clean = Optimizer.stepTogether(optimizers);
        skippedSteps += clean ? 0 : 1;
        if (unadapted || !ranBackward) {
            // Gradients that were never zeroed stay bad, and must end in the report below rather than in silence.
            adapt(overflowed || !clean);
        }
        if (!clean && overflowsAtMin >= PATIENCE) {
            throw new ArithmeticException(("GradScaler.step: gradients were not finite %d times in a row at the lowest"
                            + " loss scale, %s; %scall zeroGrad() after every step, skipped or not, and run one step in"
                            + " Trace.withChecks() to find the operation at fault")
                    .formatted(overflowsAtMin, scale(), scale() > 1 ? "allow a lower one, " : ""));
        }
        return clean;
    }

    private void adapt(boolean lower) {
        boolean scaled = enabled && ranBackward;
        overflowsAtMin = lower && (!scaled || scale == schedule.min) ? overflowsAtMin + 1 : 0;
        if (scaled && lower) {
            scale = Math.max(scale / 2, schedule.min);
            cleanSteps = 0;
        } else if (scaled && ++cleanSteps >= schedule.growthInterval) {
            scale = Math.min(scale * 2, schedule.max);
            cleanSteps = 0;
        }
        unadapted = false;
        overflowed = false;
    }

    /**
     * Returns the scale and the step counts. A scaler that is off carries the scale that it was made or loaded with, so
     * a run can resume in another precision.
     */
    @Override
    public Map<String, Tensor> state() {
        Map<String, Tensor> state = new LinkedHashMap<>();
        state.put("scale", Tensor.scalar(scale, DType.F64));
        state.put("clean_steps", Tensor.scalar(cleanSteps));
        state.put("skipped_steps", Tensor.scalar(skippedSteps));
        state.put("overflows_at_min", Tensor.scalar(overflowsAtMin));
        return state;
    }

    /** Takes over a state, bringing its scale within this scaler's bounds. */
    @Override
    public void loadState(Map<String, Tensor> state) {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> own = state();
            States.copy(state, own);
            double loaded = value(own, "scale");
            if (loaded == 0 || own.values().stream().anyMatch(x -> x.item() < 0 || !Double.isFinite(x.item()))) {
                throw new IllegalArgumentException(
                        "loadState: %s needs a positive, finite scale and no negative count; load a GradScaler's state"
                                .formatted(own));
            }
            scale = Math.clamp(loaded, schedule.min, schedule.max);
            cleanSteps = (long) value(own, "clean_steps");
            skippedSteps = (long) value(own, "skipped_steps");
            overflowsAtMin = (long) value(own, "overflows_at_min");
            unadapted = false;
            overflowed = false;
        }
    }

    private static double value(Map<String, Tensor> state, String name) {
        return Objects.requireNonNull(state.get(name)).item();
    }
}
