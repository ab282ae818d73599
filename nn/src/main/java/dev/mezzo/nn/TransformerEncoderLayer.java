package dev.mezzo.nn;

import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;

/**
 * Self-attention and then a feed-forward network, over [batch, positions, width] or [positions, width]. Its parts are
 * PyTorch's: "self_attn", "linear1", "linear2", "norm1" and "norm2". {@link #forward(Tensor)} lets every position see every
 * other.
 */
public final class TransformerEncoderLayer extends Layer {
    private final MultiheadAttention selfAttention;
    private final ResidualBranches branches;

    /** Splits the width evenly among the heads. The parameters and the dropout draw from the generator. */
    public TransformerEncoderLayer(long width, int heads, TransformerOptions options, Generator generator) {
        this.selfAttention = child("self_attn", new MultiheadAttention(width, heads, options.dropout, true, generator));
        this.branches = new ResidualBranches(this, 1, width, options, generator);
    }

    @Override
    protected Tensor compute(Tensor input) {
        return encode(input, AttentionOptions.FULL);
    }

    /** Runs with causal attention, a mask or both. As in {@link MultiheadAttention}, true means that a key is seen. */
    public Tensor forward(Tensor input, AttentionOptions attention) {
        return runMany(List.of(input), given -> List.of(encode(given.getFirst(), attention)))
                .getFirst();
    }

    private Tensor encode(Tensor input, AttentionOptions attention) {
        return branches.apply(input, List.of(x -> selfAttention.attend(x, attention)));
    }
}
