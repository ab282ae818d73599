package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;

/** Applies {@link Tensor#dropout} in training mode, and passes its input on in evaluation mode. */
public final class Dropout extends Layer {
    private final double probability;
    private final Generator generator;

    /** Draws from the generator, whose state is not part of this layer's: save it too to resume a run exactly. */
    public Dropout(double probability, Generator generator) {
        this.probability = requireProbability("Dropout", probability);
        this.generator = generator;
    }

    static double requireProbability(String layer, double value) {
        if (!(value >= 0 && value <= 1)) {
            throw new IllegalArgumentException(
                    "%s: a dropout of %s is no probability; pass one from 0 to 1".formatted(layer, value));
        }
        return value;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return isTraining() && probability > 0 ? input.dropout(probability, generator) : input;
    }
}
