package dev.mezzo.models.internal.transformer;

import dev.mezzo.nn.KvCache;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Self-attention.
 *
 * @param projections gives the queries, the keys and the values, each with its heads side by side
 */
public record Attention(Part part, Function<Tensor, List<Tensor>> projections, Heads heads, Layer output) {
    /** How each head works. Qwen3 and Gemma 3 normalise the queries and keys. */
    public record Heads(
            long width,
            double scale,
            double dropout,
            Generator random,
            UnaryOperator<Tensor> queryNorm,
            UnaryOperator<Tensor> keyNorm) {
        public Heads(long width, double scale, double dropout, Generator random) {
            this(width, scale, dropout, random, UnaryOperator.identity(), UnaryOperator.identity());
        }
    }

    public static Function<Tensor, List<Tensor>> separate(Layer query, Layer key, Layer value) {
        return x -> List.of(query.forward(x), key.forward(x), value.forward(x));
    }

    Tensor apply(Tensor input, Pass pass, @Nullable KvCache cache) {
        return part.apply(input, x -> {
            List<Tensor> split = projections.apply(x).stream()
                    .map(pass.packing().spread())
                    .map(this::splitHeads)
                    .toList();
            Tensor queries =
                    pass.turn().apply(heads.queryNorm.apply(split.get(0)).transpose(1, 2));
            Tensor keys = pass.turn().apply(heads.keyNorm.apply(split.get(1)).transpose(1, 2));
            Tensor values = split.get(2).transpose(1, 2);
            List<Tensor> seen = cache == null ? List.of(keys, values) : cache.append(keys, values);
            AttentionOptions options =
                    pass.visible().options().withScale(heads.scale).withGroupedHeads();
            if (part.isTraining() && heads.dropout > 0) {
                options = options.withDropout(heads.dropout, heads.random);
            }
            Tensor mixed = pass.visible().attend(queries, seen.get(0), seen.get(1), options);
            return output.forward(
                    pass.packing().pack().apply(mixed.transpose(1, 2).flatten(2, 3)));
        });
    }

    private Tensor splitHeads(Tensor x) {
        return x.reshape(x.size(0), x.size(1), -1, heads.width);
    }
}
