package dev.mezzo.models.examples.gpt;

import dev.mezzo.nn.KvCache;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.LayerNorm;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Causal self-attention and then a two-layer perceptron, each added to the stream that it reads. */
final class GptBlock extends Layer {
    private final int heads;
    private final LayerNorm norm1;
    private final LayerNorm norm2;
    private final Linear qkv;
    private final Linear proj;
    private final Linear up;
    private final Linear down;

    GptBlock(long width, int heads, Generator random) {
        this.heads = heads;
        norm1 = child("norm1", new LayerNorm(width));
        norm2 = child("norm2", new LayerNorm(width));
        qkv = child("qkv", new Linear(width, 3 * width, random));
        proj = child("proj", new Linear(width, width, random));
        up = child("up", new Linear(width, 4 * width, random));
        down = child("down", new Linear(4 * width, width, random));
    }

    @Override
    protected Tensor compute(Tensor input) {
        return compute(input, null);
    }

    /** With a cache, the input follows the tokens that are in it, and joins them. */
    Tensor compute(Tensor input, @Nullable KvCache cache) {
        Tensor x = input.add(proj.forward(attend(norm1.forward(input), cache)));
        return x.add(down.forward(up.forward(norm2.forward(x)).gelu()));
    }

    private Tensor attend(Tensor x, @Nullable KvCache cache) {
        long batch = x.size(0);
        long time = x.size(1);
        List<Tensor> parts = qkv.forward(x)
                .reshape(batch, time, 3, heads, -1)
                .permute(2, 0, 3, 1, 4)
                .unbind(0);
        List<Tensor> seen = cache == null ? parts.subList(1, 3) : cache.append(parts.get(1), parts.get(2));
        Tensor mixed = parts.get(0).attention(seen.get(0), seen.get(1), AttentionOptions.CAUSAL);
        return mixed.transpose(1, 2).reshape(batch, time, -1);
    }
}
