package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.List;

/** A tensor as it was at one moment. Equal values have the same bits, but for the payload of a NaN. */
record Value(DType dtype, String shape, List<Double> elements) {
    static Value of(Tensor tensor) {
        return new Value(
                tensor.dtype(),
                tensor.shape().toString(),
                Arrays.stream(tensor.toDoubleArray()).boxed().toList());
    }

    static List<Value> of(List<Tensor> tensors) {
        return tensors.stream().map(Value::of).toList();
    }
}
