package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import java.util.List;

/** {@link Adam} whose weight decay, 0.01 unless set, shrinks the parameters directly. */
public final class AdamW extends Adam {
    /** Optimizes the given parameters. */
    public AdamW(List<Tensor> parameters, double learningRate) {
        super(parameters, learningRate, 0.01, true);
    }
}
