package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Attention;
import dev.mezzo.models.internal.transformer.Block;
import dev.mezzo.models.internal.transformer.Embeddings;
import dev.mezzo.models.internal.transformer.RelativeBias;
import dev.mezzo.models.internal.transformer.Residual;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** BERT, and what the families that descend from it share. */
class Bert implements Family {
    private static final String POOLER = "pooler.dense";

    private final Size vocabulary;
    private final Size width;
    private final Size heads;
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

    private final OptionalLong positionPadding;

    /** The paths of the layers inside a block's "attention", and of what holds the norm that follows them. */
    record AttentionPaths(String query, String key, String value, String output, String residual) {}

    Bert(Config config) throws IOException {
        this(config, 30522, OptionalLong.empty());
    }

    /** The first position of a family that has a {@code positionPadding} is the one after it. */
    Bert(Config config, long usualVocabulary, OptionalLong positionPadding) throws IOException {
        vocabulary = config.size("vocab_size", usualVocabulary);
        width = config.size("hidden_size", 768);
        heads = config.size("num_attention_heads", 12);
        headWidth = config.quotient(width, heads);
        inner = config.size("intermediate_size", 3072);
        layers = config.size("num_hidden_layers", 12);
        positions = config.size("max_position_embeddings", 512);
        types = config.size("type_vocab_size", 2);
        activation = config.choice("hidden_act", "gelu", Activations.BY_NAME);
        epsilon = config.fraction("layer_norm_eps", 1e-12);
        dropout = config.fraction("hidden_dropout_prob", 0.1);
        attentionDropout = config.fraction("attention_probs_dropout_prob", 0.1);
        classifierDropout = config.fraction("classifier_dropout", dropout);
        padding = positionPadding.isPresent() ? positionPadding.stream().toArray() : config.tokens("pad_token_id");
        this.positionPadding = positionPadding;
        if (usablePositions() < 1) {
            throw config.root()
                    .refusal("max_position_embeddings is %d, but the first position is %d, the one after pad_token_id"
                            .formatted(positions.value(), positionPadding.orElseThrow() + 1));
        }
    }

    private int usablePositions() {
        return Math.toIntExact(positions.value() - 1 - positionPadding.orElse(-1));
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
                embeddings,
                blocks,
                UnaryOperator.identity(),
                false,
                null,
                null,
                relativeBias(at, heads),
                width,
                vocabulary,
                usablePositions());
    }

    @Nullable
    RelativeBias relativeBias(Assembly at, Size headCount) throws IOException {
        return null;
    }

    @Nullable
    Embedding tokenTypes(Assembly at) throws IOException {
        return at.embedding("token_type_embeddings", types, width);
    }

    AttentionPaths attentionPaths() {
        return new AttentionPaths("self.query", "self.key", "self.value", "output.dense", "output");
    }

    final double classifierDropout() {
        return classifierDropout;
    }

    private Embeddings embeddings(Assembly at) throws IOException {
        Embedding tokens = at.tokens("word_embeddings", vocabulary, width, padding, false);
        Embedding places = at.embedding("position_embeddings", positions, width, positionPadding);
        Embedding kinds = tokenTypes(at);
        Layer norm = at.layerNorm("LayerNorm", width, epsilon);
        UnaryOperator<Tensor> drop = at.dropout("dropout", dropout);
        return new Embeddings(tokens, places, positionPadding, kinds, x -> drop.apply(norm.forward(x)));
    }

    private Block block(Assembly at) throws IOException {
        Assembly self = at.at("attention");
        AttentionPaths paths = attentionPaths();
        return new Block(
                at.part(),
                new Attention(
                        self.part(),
                        Attention.separate(
                                self.linear(paths.query, width, width),
                                self.linear(paths.key, width, width),
                                self.linear(paths.value, width, width)),
                        new Attention.Heads(
                                headWidth.value(),
                                1 / Math.sqrt((double) headWidth.value()),
                                attentionDropout,
                                at.random()),
                        self.linear(paths.output, width, width)),
                residual(self.at(paths.residual)),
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

    @Override
    public final SequenceHead tokenClassifier(Assembly root, HeadLayers head) throws IOException {
        return linearTokenHead(root, head, classifierDropout);
    }
}
