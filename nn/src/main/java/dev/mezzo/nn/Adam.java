package dev.mezzo.nn;

import dev.mezzo.core.Shape;
import dev.mezzo.nn.internal.QuantizedAverages;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.ParameterUpdate;
import java.util.List;
import java.util.Map;

/** Adam, with PyTorch's defaults: betas of 0.9 and 0.999, an epsilon of 1e-8, and no weight decay. */
public sealed class Adam extends Optimizer permits AdamW {
    private final boolean decoupled;
    private double beta1 = 0.9;
    private double beta2 = 0.999;
    private double epsilon = 1e-8;

    /** Optimizes the given parameters. Weight decay, if set, is added to the gradient. */
    public Adam(List<Tensor> parameters, double learningRate) {
        this(parameters, learningRate, 0, false);
    }

    Adam(List<Tensor> parameters, double learningRate, double weightDecay, boolean decoupled) {
        super(parameters, learningRate, weightDecay);
        this.decoupled = decoupled;
    }

    /** Sets how slowly the averages of the gradient and of its square forget. */
    public final void setBetas(double beta1, double beta2) {
        if (!(beta1 >= 0 && beta1 < 1 && beta2 >= 0 && beta2 < 1)) {
            throw new IllegalArgumentException(
                    "setBetas: got %s and %s; each must be at least 0 and below 1".formatted(beta1, beta2));
        }
        this.beta1 = beta1;
        this.beta2 = beta2;
    }

    /** Sets what is added to the denominator of each step. In f32 it counts as at least 1e-19, below which squares vanish. */
    public final void setEpsilon(double epsilon) {
        this.epsilon = requireNonNegative("epsilon", epsilon);
    }

    /**
     * Keeps the two averages in 8 bits or, as at first, in 32. Any that exist are converted, and so are those of a state that
     * is loaded. A parameter of under 4096 elements, or in f64, keeps its wide ones.
     */
    public final void setStateBits(int bits) {
        if (bits != 8 && bits != 32) {
            throw new IllegalArgumentException("setStateBits: got %d; pass 8 or 32".formatted(bits));
        }
        quantizeAverages(bits == 8);
    }

    @Override
    final Map<String, Shape> stateShapes(Shape parameter) {
        return alike(parameter, QuantizedAverages.WIDE_NAMES.toArray(String[]::new));
    }

    @Override
    final Map<String, Object> ruleSettings() {
        return Map.of("rule", decoupled ? "AdamW" : "Adam", "betas", List.of(beta1, beta2), "epsilon", epsilon);
    }

    @Override
    final Runnable prepare(ParameterUpdate update, long step, double learningRate, double weightDecay) {
        return () -> update.adam(
                step, learningRate, beta1, beta2, epsilon, decoupled ? 0 : weightDecay, decoupled ? weightDecay : 0);
    }
}
