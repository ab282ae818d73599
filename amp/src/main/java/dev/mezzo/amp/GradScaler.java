package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.Hooks;
import java.util.Arrays;

/**
 * Keeps f16 gradients from underflowing by scaling the loss. Each gradient is unscaled as it reaches its parameter, so
 * a program never holds a scaled one. The scale starts at 65536, halves on overflow and doubles after 2000 clean steps.
 */
public final class GradScaler {
    private static final double MIN_SCALE = 1;
    private static final double MAX_SCALE = 1 << 24;
    private static final int GROWTH_INTERVAL = 2000;

    private final boolean enabled;
    private double scale;
    private int cleanSteps;
    private boolean unadapted;
    private boolean overflowed;

    private GradScaler(boolean enabled) {
        this.enabled = enabled;
        this.scale = enabled ? 65536 : 1;
    }

    /** Returns a scaler that is on for {@code F16} only, so that one loop serves every precision. */
    public static GradScaler of(DType dtype) {
        return new GradScaler(dtype == DType.F16);
    }

    /** Returns what the next loss will be multiplied by. */
    public double scale() {
        return scale;
    }

    /** Runs the backward pass of the scaled loss, and leaves true gradients behind. */
    public void backward(Tensor loss) {
        if (!enabled) {
            loss.backward();
            return;
        }
        overflowed |= !Hooks.scaledBackward(loss, scale);
        unadapted = true;
    }

    /** Steps all the optimizers, or none if a gradient of theirs overflowed, and tells whether they stepped. */
    public boolean step(Optimizer... optimizers) {
        boolean clean = !enabled
                || Arrays.stream(optimizers)
                        .flatMap(optimizer -> optimizer.parameters().stream())
                        .noneMatch(Hooks::hasOverflowed);
        if (clean) {
            Arrays.stream(optimizers).forEach(Optimizer::step);
        }
        if (unadapted) {
            adapt();
        }
        return clean;
    }

    private void adapt() {
        if (overflowed) {
            scale = Math.max(scale / 2, MIN_SCALE);
            cleanSteps = 0;
        } else if (++cleanSteps == GROWTH_INTERVAL) {
            scale = Math.min(scale * 2, MAX_SCALE);
            cleanSteps = 0;
        }
        unadapted = false;
        overflowed = false;
    }
}
