package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Attention;
import dev.mezzo.models.internal.transformer.Block;
import dev.mezzo.models.internal.transformer.Embeddings;
import dev.mezzo.models.internal.transformer.Residual;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.List;
import java.util.function.UnaryOperator;

final class Bert implements Family {
    private static final String POOLER = "pooler.dense";

    private final Size vocabulary;
    private final Size width;
    private final Size headWidth;
    private final Size inner;
    private final Size layers;
    private final Size positions;
    private final Size types;
    private final UnaryOperator<Tensor> activation;
    private final double epsilon;
    private final double dropout;
    private final double attentionDropout;
    private final double classifierDropout;
    private final long[] padding;

    Bert(Config config) throws IOException {
        vocabulary = config.size("vocab_size", 30522);
        width = config.size("hidden_size", 768);
        headWidth = config.quotient(width, config.size("num_attention_heads", 12));
        inner = config.size("intermediate_size", 3072);
        layers = config.size("num_hidden_layers", 12);
        positions = config.size("max_position_embeddings", 512);
        types = config.size("type_vocab_size", 2);
        activation = config.choice("hidden_act", "gelu", Activations.BY_NAME);
        epsilon = config.fraction("layer_norm_eps", 1e-12);
        dropout = config.fraction("hidden_dropout_prob", 0.1);
        attentionDropout = config.fraction("attention_probs_dropout_prob", 0.1);
        classifierDropout = config.fraction("classifier_dropout", dropout);
        padding = config.tokens("pad_token_id");
    }

    @Override
    public String name() {
        return "Bert";
    }

    @Override
    public Size width() {
        return width;
    }

    @Override
    public String prefix() {
        return "bert";
    }

    @Override
    public Transformer body(Assembly at) throws IOException {
        at.expect("encoder.layer", layers);
        Embeddings embeddings = embeddings(at.at("embeddings"));
        List<Block> blocks = at.list("encoder.layer", layers, (block, _) -> block(block));
        return new Transformer(
                embeddings, blocks, UnaryOperator.identity(), false, null, width, vocabulary, (int) positions.value());
    }

    private Embeddings embeddings(Assembly at) throws IOException {
        Embedding tokens = at.tokens("word_embeddings", vocabulary, width, padding, false);
        Embedding places = at.embedding("position_embeddings", positions, width);
        Embedding kinds = at.embedding("token_type_embeddings", types, width);
        Layer norm = at.layerNorm("LayerNorm", width, epsilon);
        UnaryOperator<Tensor> drop = at.dropout("dropout", dropout);
        return new Embeddings(tokens, places, kinds, x -> drop.apply(norm.forward(x)));
    }

    private Block block(Assembly at) throws IOException {
        Assembly self = at.at("attention.self");
        return new Block(
                at.part(),
                new Attention(
                        at.at("attention").part(),
                        Attention.separate(
                                self.linear("query", width, width),
                                self.linear("key", width, width),
                                self.linear("value", width, width)),
                        new Attention.Heads(
                                headWidth.value(),
                                1 / Math.sqrt((double) headWidth.value()),
                                attentionDropout,
                                at.random()),
                        at.linear("attention.output.dense", width, width)),
                residual(at.at("attention.output")),
                Block.feedForward(
                        at.linear("intermediate.dense", width, inner),
                        activation,
                        at.linear("output.dense", inner, width)),
                residual(at.at("output")));
    }

    private Residual residual(Assembly at) throws IOException {
        return Residual.normLast(at.layerNorm("LayerNorm", width, epsilon), at.dropout("dropout", dropout));
    }

    @Override
    public void extras(Assembly at) throws IOException {
        if (at.has(POOLER)) {
            at.headLinear(POOLER, width, width, true);
        }
    }

    @Override
    public SequenceHead classifier(Assembly root, HeadLayers head) throws IOException {
        Layer pooler = head.hidden(root.at(prefix()), POOLER, width);
        UnaryOperator<Tensor> drop = root.dropout("dropout", classifierDropout);
        Layer scores = head.scores(root, scores(), width, true);
        return (hidden, _) ->
                scores.forward(drop.apply(pooler.forward(hidden.select(1, 0)).tanh()));
    }
}
