package dev.mezzo.models.internal.family;

import dev.mezzo.tensor.Tensor;
import java.util.Map;
import java.util.function.UnaryOperator;

/** The activation functions, by the names that configs give them. */
final class Activations {
    static final Map<String, UnaryOperator<Tensor>> BY_NAME = Map.of(
            "gelu",
            Tensor::gelu,
            "gelu_python",
            Tensor::gelu,
            "gelu_new",
            Tensor::geluTanh,
            "gelu_fast",
            Tensor::geluTanh,
            "gelu_pytorch_tanh",
            Tensor::geluTanh,
            "relu",
            Tensor::relu,
            "silu",
            Tensor::silu,
            "swish",
            Tensor::silu,
            "tanh",
            Tensor::tanh);

    private Activations() {}
}
