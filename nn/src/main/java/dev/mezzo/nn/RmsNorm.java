package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.util.OptionalDouble;

/** Divides the last dimensions by their root mean square, then applies a "weight" that starts as ones. */
public final class RmsNorm extends Layer {
    private final Tensor weight;
    private final OptionalDouble epsilon;

    /** Normalises the last dimensions, which have the given sizes, with the machine epsilon of f32, or of f64 input. */
    public RmsNorm(long... shape) {
        this(shape, OptionalDouble.empty());
    }

    /** As {@link #RmsNorm(long...)}, adding {@code epsilon} to the mean square. */
    public RmsNorm(long[] shape, double epsilon) {
        this(shape, OptionalDouble.of(epsilon));
    }

    private RmsNorm(long[] shape, OptionalDouble epsilon) {
        this.weight = parameter("weight", Tensor.ones(shape));
        this.epsilon = epsilon;
    }

    @Override
    protected Tensor compute(Tensor input) {
        return input.rmsNorm(weight, epsilon.orElse(input.dtype() == DType.F64 ? Math.ulp(1.0) : Math.ulp(1f)));
    }
}
