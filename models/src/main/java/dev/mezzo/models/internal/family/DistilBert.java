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
import java.util.function.UnaryOperator;

final class DistilBert implements Family {
    private static final double EPSILON = 1e-12;

    private final Size vocabulary;
    private final Size width;
    private final Size headWidth;
    private final Size inner;
    private final Size layers;
    private final Size positions;
    private final UnaryOperator<Tensor> activation;
    private final double dropout;
    private final double attentionDropout;
    private final double classifierDropout;
    private final long[] padding;

    DistilBert(Config config) throws IOException {
        vocabulary = config.size("vocab_size", 30522);
        width = config.size("hidden_size", "dim", 768);
        headWidth = config.quotient(width, config.size("num_attention_heads", "n_heads", 12));
        inner = config.size("hidden_dim", 3072);
        layers = config.size("num_hidden_layers", "n_layers", 6);
        positions = config.size("max_position_embeddings", 512);
        activation = config.choice("activation", "gelu", Activations.BY_NAME);
        dropout = config.fraction("dropout", 0.1);
        attentionDropout = config.fraction("attention_dropout", 0.1);
        classifierDropout = config.fraction("seq_classif_dropout", 0.2);
        padding = config.tokens("pad_token_id");
    }

    @Override
    public String name() {
        return "DistilBert";
    }

    @Override
    public Size width() {
        return width;
    }

    @Override
    public String prefix() {
        return "distilbert";
    }

    @Override
    public Transformer body(Assembly at) throws IOException {
        at.expect("transformer.layer", layers);
        Embedding tokens = at.tokens("embeddings.word_embeddings", vocabulary, width, padding, false);
        Embedding places = at.embedding("embeddings.position_embeddings", positions, width);
        Layer norm = at.layerNorm("embeddings.LayerNorm", width, EPSILON);
        UnaryOperator<Tensor> drop = at.dropout("embeddings.dropout", dropout);
        return new Transformer(
                new Embeddings(tokens, places, null, x -> drop.apply(norm.forward(x))),
                at.list("transformer.layer", layers, (block, _) -> block(block)),
                UnaryOperator.identity(),
                false,
                width,
                vocabulary,
                (int) positions.value());
    }

    private Block block(Assembly at) throws IOException {
        Assembly self = at.at("attention");
        return new Block(
                at.part(),
                new Attention(
                        self.part(),
                        Attention.separate(
                                self.linear("q_lin", width, width),
                                self.linear("k_lin", width, width),
                                self.linear("v_lin", width, width)),
                        new Attention.Heads(
                                headWidth.value(),
                                1 / Math.sqrt((double) headWidth.value()),
                                attentionDropout,
                                at.random()),
                        self.linear("out_lin", width, width)),
                Residual.normLast(at.layerNorm("sa_layer_norm", width, EPSILON), UnaryOperator.identity()),
                Block.feedForward(at.linear("ffn.lin1", width, inner), activation, at.linear("ffn.lin2", inner, width)),
                Residual.normLast(
                        at.layerNorm("output_layer_norm", width, EPSILON), at.dropout("ffn.dropout", dropout)));
    }

    @Override
    public SequenceHead classifier(Assembly root, HeadLayers head) throws IOException {
        Layer first = head.hidden(root, "pre_classifier", width);
        UnaryOperator<Tensor> drop = root.dropout("dropout", classifierDropout);
        Layer scores = head.scores(root, scores(), width, true);
        return (hidden, _) ->
                scores.forward(drop.apply(first.forward(hidden.select(1, 0)).relu()));
    }

    @Override
    public SequenceHead tokenClassifier(Assembly root, HeadLayers head) throws IOException {
        return linearTokenHead(root, head, dropout);
    }
}
