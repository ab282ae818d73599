package dev.mezzo.nn;

import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.Function;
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

    /** The widths of the queries, keys and values that come in. */
    private final List<Long> inputWidths;

    /** One weight for all three if those widths are the same, and else one for each. */
    private final List<Tensor> weights;

    private final @Nullable Tensor bias;
    private final Linear out;

    /** Splits the width evenly among the heads, and draws the parameters as PyTorch does. */
    public MultiheadAttention(long width, int heads, Generator generator) {
        this(width, heads, 0, true, generator);
    }

    /** Also drops out attention weights in training mode, drawing from the generator, and may go without biases. */
    public MultiheadAttention(long width, int heads, double dropout, boolean hasBias, Generator generator) {
        this(width, heads, width, width, dropout, hasBias, generator);
    }

    /**
     * Takes keys and values of other widths than the queries': PyTorch's {@code kdim} and {@code vdim}. If either differs,
     * "q_proj_weight", "k_proj_weight" and "v_proj_weight" take the place of "in_proj_weight".
     */
    public MultiheadAttention(
            long width,
            int heads,
            long keyWidth,
            long valueWidth,
            double dropout,
            boolean hasBias,
            Generator generator) {
        if (keyWidth < 1 || valueWidth < 1) {
            throw new IllegalArgumentException(
                    "MultiheadAttention: keys of width %d and values of width %d; use positive widths"
                            .formatted(keyWidth, valueWidth));
        }
        if (width < 1 || heads < 1 || width % heads != 0) {
            throw new IllegalArgumentException(
                    "MultiheadAttention: a width of %d does not split into %d heads; use a positive multiple of them"
                            .formatted(width, heads));
        }
        this.width = width;
        this.heads = heads;
        this.dropout = Dropout.requireProbability("MultiheadAttention", dropout);
        this.generator = generator;
        this.inputWidths = List.of(width, keyWidth, valueWidth);
        double bound = 1 / Math.sqrt((double) width);
        this.weights = keyWidth == width && valueWidth == width
                ? List.of(xavier("in_proj_weight", 3 * width, width))
                : List.of(
                        xavier("q_proj_weight", width, width),
                        xavier("k_proj_weight", width, keyWidth),
                        xavier("v_proj_weight", width, valueWidth));
        this.bias = hasBias ? parameter("in_proj_bias", Tensor.zeros(3 * width)) : null;
        this.out = child(
                "out_proj",
                new Linear(generator.uniform(-bound, bound, width, width), hasBias ? Tensor.zeros(width) : null));
    }

    private Tensor xavier(String name, long rows, long columns) {
        double bound = Math.sqrt(6 / ((double) rows + (double) columns));
        return parameter(name, generator.uniform(-bound, bound, rows, columns));
    }

    @Override
    protected Tensor compute(Tensor input) {
        return attend(input, AttentionOptions.FULL);
    }

    /** Lets a sequence attend to itself. */
    public Tensor attend(Tensor input, AttentionOptions options) {
        return runOn(List.of(input), x -> {
            List<Tensor> parts = projectAll(x.getFirst());
            return mix(parts.get(0), parts.get(1), parts.get(2), options);
        });
    }

    /** Lets new positions attend to those in the cache and to themselves, then adds them to the cache. */
    public Tensor attend(Tensor input, AttentionOptions options, KvCache cache) {
        return runOn(List.of(input), x -> {
            List<Tensor> parts = projectAll(x.getFirst());
            long before = cache.length();
            List<Tensor> seen = cache.append(parts.get(1), parts.get(2));
            try {
                return mix(parts.get(0), seen.get(0), seen.get(1), options);
            } catch (RuntimeException e) {
                cache.truncate(before);
                throw e;
            }
        });
    }

    /** Lets queries attend to the keys and values of another sequence. */
    public Tensor attend(Tensor query, Tensor key, Tensor value, AttentionOptions options) {
        return runOn(
                List.of(query, key, value),
                x -> mix(project(x.get(0), 0), project(x.get(1), 1), project(x.get(2), 2), options));
    }

    private Tensor runOn(List<Tensor> inputs, Function<List<Tensor>, Tensor> code) {
        return runMany(inputs, given -> List.of(code.apply(given))).getFirst();
    }

    private List<Tensor> projectAll(Tensor input) {
        if (weights.size() > 1) {
            throw new IllegalArgumentException(
                    "MultiheadAttention: queries, keys and values have the widths %s, so no sequence can attend to itself; pass all three to attend"
                            .formatted(inputWidths));
        }
        return splitHeads(checked(input, 0).linear(weights.getFirst(), bias), 3 * heads)
                .split(heads, -3);
    }

    private Tensor project(Tensor input, int part) {
        long from = part * width;
        Tensor weight =
                weights.size() > 1 ? weights.get(part) : weights.getFirst().slice(0, from, from + width);
        Tensor ownBias = bias == null ? null : bias.slice(0, from, from + width);
        return splitHeads(checked(input, part).linear(weight, ownBias), heads);
    }

    private Tensor checked(Tensor input, int part) {
        if ((input.rank() != 2 && input.rank() != 3) || input.size(-1) != inputWidths.get(part)) {
            throw new IllegalArgumentException("MultiheadAttention: an input has shape %s; pass [batch, positions, %d]"
                    .formatted(input.shape(), inputWidths.get(part)));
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
