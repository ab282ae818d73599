package dev.mezzo.cli.gpt;

import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.LayerNorm;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.stream.Stream;

/** A decoder-only transformer: from tokens [batch, time] to the logits [batch, time, vocabulary] of each next one. */
public final class Gpt extends Layer {
    /** The model's sizes. {@code context} is the most tokens that it sees at once. */
    public record Size(int vocabulary, int context, int width, int heads, int layers) {}

    private final Size size;
    private final Embedding tokens;
    private final Embedding positions;
    private final Sequential blocks;
    private final LayerNorm norm;
    private final Linear head;

    public Gpt(Size size, Generator random) {
        this.size = size;
        tokens = child("tokens", new Embedding(size.vocabulary, size.width, random));
        positions = child("positions", new Embedding(size.context, size.width, random));
        blocks = child(
                "blocks",
                new Sequential(Stream.generate(() -> new Block(size.width, size.heads, random))
                        .limit(size.layers)
                        .toList()));
        norm = child("norm", new LayerNorm(size.width));
        head = child("head", new Linear(size.width, size.vocabulary, random));
    }

    public Size size() {
        return size;
    }

    @Override
    protected Tensor compute(Tensor ids) {
        Tensor x = tokens.forward(ids).add(positions.forward(Tensor.arange(ids.size(1))));
        return head.forward(norm.forward(blocks.forward(x)));
    }
}
