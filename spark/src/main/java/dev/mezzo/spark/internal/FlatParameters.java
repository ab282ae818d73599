package dev.mezzo.spark.internal;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.function.ObjIntConsumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** The parameters that learn, as one vector of f32 that zeros pad to whole blocks. */
public final class FlatParameters {
    private static final long MAX_ELEMENTS = 500_000_000;

    public final List<Tensor> parameters;
    private final long length;

    public FlatParameters(Layer model) {
        parameters = model.parameters().stream().filter(Tensor::requiresGrad).toList();
        length = parameters.stream().mapToLong(Tensor::numel).sum();
        if (length == 0
                || length > MAX_ELEMENTS
                || parameters.stream().anyMatch(parameter -> parameter.dtype() == DType.F64)) {
            throw new IllegalArgumentException(
                    "DataParallel: the model has %,d values that learn; pass one with 1 to %,d, none of them in F64"
                            .formatted(length, MAX_ELEMENTS));
        }
    }

    public Tensor weights() {
        return joined(Tensor::detach);
    }

    /** A parameter without a gradient has zeros. */
    public Tensor gradients() {
        return joined(
                parameter -> Objects.requireNonNullElseGet(parameter.grad(), () -> Tensor.zeros(parameter.numel())));
    }

    private Tensor joined(UnaryOperator<Tensor> part) {
        try (var _ = MemoryScope.open()) {
            Tensor padding = Tensor.zeros(Math.floorMod(-length, UpdateCodec.BLOCK));
            return Tensor.cat(
                            Stream.concat(
                                            parameters.stream()
                                                    .map(parameter -> part.apply(parameter)
                                                            .to(DType.F32)
                                                            .reshape(-1)),
                                            Stream.of(padding))
                                    .toList(),
                            0)
                    .keep();
        }
    }

    public void setWeights(Tensor vector) {
        forEachPart(vector, (part, i) -> parameters.get(i).detach().copyInPlace(part));
    }

    public void setGradients(Tensor vector, IntPredicate chosen) {
        forEachPart(vector, (part, i) -> {
            if (chosen.test(i)) {
                parameters.get(i).setGrad(part);
            }
        });
    }

    private void forEachPart(Tensor vector, ObjIntConsumer<Tensor> action) {
        try (var _ = MemoryScope.open()) {
            long start = 0;
            for (int i = 0; i < parameters.size(); i++) {
                Tensor parameter = parameters.get(i);
                action.accept(
                        vector.slice(0, start, start + parameter.numel())
                                .reshape(parameter.shape().toArray()),
                        i);
                start += parameter.numel();
            }
        }
    }

    /** Returns views of a model's saved buffers, such as batch norm's running statistics. */
    public static Map<String, Tensor> buffers(Layer model) {
        Set<String> parameters = model.namedParameters().keySet();
        Map<String, Tensor> buffers = new HashMap<>(model.state());
        buffers.keySet().removeIf(name -> parameters.contains(name) || name.matches("(.*\\.)?weight(_packed|_scale)?"));
        return buffers;
    }
}
