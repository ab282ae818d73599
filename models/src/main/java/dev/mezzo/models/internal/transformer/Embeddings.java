package dev.mezzo.models.internal.transformer;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Embedding;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Turns ids into the first block's input.
 *
 * @param positions a learned table, in a model without rotary embedding
 * @param types BERT's table for the two texts of a pair
 * @param finish what follows the sum of the three
 */
public record Embeddings(
        Embedding tokens,
        @Nullable Embedding positions,
        @Nullable Embedding types,
        UnaryOperator<Tensor> finish) {
    Tensor sum(Inputs inputs) {
        Tensor x = tokens.forward(inputs.ids());
        // Narrow weights are storage. Only autocast lowers what flows through the model.
        x = x.dtype() == DType.F64 ? x : x.to(DType.F32);
        if (types != null) {
            x = x.add(types.forward(inputs.typeIds() == null ? Tensor.zeros(DType.I64, 1) : inputs.typeIds()));
        }
        if (positions != null) {
            long end = inputs.start() + inputs.ids().size(1);
            ScaledTensor scaled = positions.scaledWeight();
            long known = (scaled == null ? positions.weight().shape() : scaled.shape()).size(0);
            Inputs.requireWithin(end, known);
            x = x.add(positions.forward(Tensor.arange(inputs.start(), end, 1, DType.I64)));
        }
        return x;
    }
}
