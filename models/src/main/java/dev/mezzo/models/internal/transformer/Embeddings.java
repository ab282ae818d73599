package dev.mezzo.models.internal.transformer;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Embedding;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.OptionalLong;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Turns ids into the first block's input.
 *
 * @param positions a learned table, in a model without rotary embedding
 * @param padding the id of padding, if positions count only the other tokens and start after it, as RoBERTa's do
 * @param types BERT's table for the two texts of a pair
 * @param finish what follows the sum of the three
 */
public record Embeddings(
        Embedding tokens,
        @Nullable Embedding positions,
        OptionalLong padding,
        @Nullable Embedding types,
        UnaryOperator<Tensor> finish) {
    public Embeddings(
            Embedding tokens, @Nullable Embedding positions, @Nullable Embedding types, UnaryOperator<Tensor> finish) {
        this(tokens, positions, OptionalLong.empty(), types, finish);
    }

    /** Narrow weights are storage. Only autocast lowers what flows through the model. */
    static Tensor widened(Tensor stored) {
        return stored.dtype() == DType.F64 ? stored : stored.to(DType.F32);
    }

    Tensor sum(Inputs inputs) {
        Tensor x = widened(tokens.forward(inputs.ids()));
        if (types != null) {
            // A model with one type never gets type ids in transformers, though its tokenizer may make them.
            Tensor ids = rows(types) == 1 ? null : inputs.typeIds();
            x = x.add(types.forward(ids == null ? Tensor.zeros(DType.I64, 1) : ids));
        }
        return positions == null ? x : x.add(positions.forward(positionIds(inputs, rows(positions))));
    }

    private Tensor positionIds(Inputs inputs, long rows) {
        long end = inputs.start() + inputs.ids().size(1);
        Inputs.requireWithin(end, rows - 1 - padding.orElse(-1));
        if (padding.isEmpty()) {
            return Tensor.arange(inputs.start(), end, 1, DType.I64);
        }
        Tensor counted = inputs.ids().ne(padding.getAsLong()).to(DType.I64);
        return counted.cumsum(1).mul(counted).add(padding.getAsLong());
    }

    private static long rows(Embedding table) {
        ScaledTensor scaled = table.scaledWeight();
        return (scaled == null ? table.weight().shape() : scaled.shape()).size(0);
    }
}
