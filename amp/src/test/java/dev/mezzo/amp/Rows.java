package dev.mezzo.amp;

import dev.mezzo.tensor.Tensor;

/** Matrices of one row in f32, which a product accepts. */
final class Rows {
    private Rows() {}

    static Tensor row(float... values) {
        return Tensor.of(values, 1, values.length);
    }

    static Tensor parameter(float... values) {
        return row(values).requiresGrad(true);
    }
}
