package dev.mezzo.nn;

import dev.mezzo.tensor.AttentionOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;

/**
 * Self-attention, attention to an encoder's output, and then a feed-forward network, over [batch, positions, width] or
 * [positions, width]. Its parts are PyTorch's: "self_attn", "multihead_attn", "linear1", "linear2", and "norm1" to "norm3".
 */
public final class TransformerDecoderLayer extends MultiInputLayer {
    private final MultiheadAttention selfAttention;
    private final MultiheadAttention crossAttention;
    private final ResidualBranches branches;

    /** Splits the width evenly among the heads. The parameters and the dropout draw from the generator. */
    public TransformerDecoderLayer(long width, int heads, TransformerOptions options, Generator generator) {
        this.selfAttention = child("self_attn", new MultiheadAttention(width, heads, options.dropout, true, generator));
        this.crossAttention =
                child("multihead_attn", new MultiheadAttention(width, heads, options.dropout, true, generator));
        this.branches = new ResidualBranches(this, 2, width, options, generator);
    }

    /**
     * Lets the target attend to itself, usually with {@link AttentionOptions#CAUSAL}, and then to the memory, which is the
     * encoder's output. As in {@link MultiheadAttention}, a mask is true where a key is seen.
     */
    public Tensor forward(Tensor target, Tensor memory, AttentionOptions toTarget, AttentionOptions toMemory) {
        return runMany(
                        List.of(target, memory),
                        given -> List.of(decode(given.get(0), given.get(1), toTarget, toMemory)))
                .getFirst();
    }

    private Tensor decode(Tensor target, Tensor memory, AttentionOptions toTarget, AttentionOptions toMemory) {
        return branches.apply(
                target,
                List.of(
                        x -> selfAttention.attend(x, toTarget),
                        x -> crossAttention.attend(x, memory, memory, toMemory)));
    }
}
