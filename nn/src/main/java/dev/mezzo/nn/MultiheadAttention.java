package dev.mezzo.nn;

import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Attention with several heads over [batch, positions, width], or [positions, width], with PyTorch's parameters:
 * "in_proj_weight", "in_proj_bias" and "out_proj". {@link #forward} lets every position see every other.
 *
 * <p>A mask broadcasts to [batch, heads, queries, keys]. As in {@link Tensor#attention}, and unlike in PyTorch's layer,
 * true means that a key is seen.
 */
public final class MultiheadAttention extends Layer {
    private final long width;
    private final int heads;
    private final double dropout;
    private final Generator generator;
    private final Tensor weight;
    private final @Nullable Tensor bias;
    private final Linear out;

    /** Splits the width evenly among the heads, and draws the parameters as PyTorch does. */
    public MultiheadAttention(long width, int heads, Generator generator) {
        this(width, heads, 0, true, generator);
    }

    /** Also drops out attention weights in training mode, drawing from the generator, and may go without biases. */
    public MultiheadAttention(long width, int heads, double dropout, boolean hasBias, Generator generator) {
        if (width < 1 || heads < 1 || width % heads != 0) {
            throw new IllegalArgumentException(
                    "MultiheadAttention: a width of %d does not split into %d heads; use a positive multiple of them"
                            .formatted(width, heads));
        }
        this.width = width;
        this.heads = heads;
        this.dropout = Dropout.requireProbability("MultiheadAttention", dropout);
        this.generator = generator;
        double xavier = Math.sqrt(6 / (4.0 * width));
        double bound = 1 / Math.sqrt((double) width);
        this.weight = parameter("in_proj_weight", generator.uniform(-xavier, xavier, 3 * width, width));
        this.bias = hasBias ? parameter("in_proj_bias", Tensor.zeros(3 * width)) : null;
        this.out = child(
                "out_proj",
                new Linear(generator.uniform(-bound, bound, width, width), hasBias ? Tensor.zeros(width) : null));
    }

    @Override
    protected Tensor compute(Tensor input) {
        return attend(input, AttentionOptions.FULL);
    }

    /** Lets a sequence attend to itself. */
    public Tensor attend(Tensor input, AttentionOptions options) {
        return run(() -> {
            List<Tensor> parts = projectAll(input);
            return mix(parts.get(0), parts.get(1), parts.get(2), options);
        });
    }

    /** Lets new positions attend to those in the cache and to themselves, then adds them to the cache. */
    public Tensor attend(Tensor input, AttentionOptions options, KvCache cache) {
        return run(() -> {
            List<Tensor> parts = projectAll(input);
            List<Tensor> seen = cache.followedBy(parts.get(1), parts.get(2));
            Tensor result = mix(parts.get(0), seen.get(0), seen.get(1), options);
            cache.hold(seen);
            return result;
        });
    }

    /** Lets queries attend to the keys and values of another sequence. */
    public Tensor attend(Tensor query, Tensor key, Tensor value, AttentionOptions options) {
        return run(() -> mix(project(query, 0), project(key, 1), project(value, 2), options));
    }

    private List<Tensor> projectAll(Tensor input) {
        return splitHeads(checked(input).linear(weight, bias), 3 * heads).split(heads, -3);
    }

    private Tensor project(Tensor input, int part) {
        long from = part * width;
        Tensor ownBias = bias == null ? null : bias.slice(0, from, from + width);
        return splitHeads(checked(input).linear(weight.slice(0, from, from + width), ownBias), heads);
    }

    private Tensor checked(Tensor input) {
        if ((input.rank() != 2 && input.rank() != 3) || input.size(-1) != width) {
            throw new IllegalArgumentException("MultiheadAttention: an input has shape %s; pass [batch, positions, %d]"
                    .formatted(input.shape(), width));
        }
        return input;
    }

    private Tensor splitHeads(Tensor x, int count) {
        Tensor split = x.rank() == 2
                ? x.reshape(x.size(0), count, width / heads)
                : x.reshape(x.size(0), x.size(1), count, width / heads);
        return split.transpose(-3, -2);
    }

    private Tensor mix(Tensor queries, Tensor keys, Tensor values, AttentionOptions options) {
        AttentionOptions used = isTraining() && dropout > 0 ? options.withDropout(dropout, generator) : options;
        return out.forward(
                queries.attention(keys, values, used).transpose(-3, -2).flatten(-2, -1));
    }
}
