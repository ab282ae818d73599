package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Attention;
import dev.mezzo.models.internal.transformer.Block;
import dev.mezzo.models.internal.transformer.Embeddings;
import dev.mezzo.models.internal.transformer.Residual;
import dev.mezzo.models.internal.transformer.Rotary;
import dev.mezzo.models.internal.transformer.SlidingWindow;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.Map;
import java.util.function.UnaryOperator;

/** ModernBERT: an encoder with rotary embedding, gated feed-forward networks, and sliding windows in most blocks. */
final class ModernBert implements Family {
    private final Size vocabulary;
    private final Size width;
    private final Size headWidth;
    private final Size inner;
    private final Size layers;
    private final Size positions;
    private final UnaryOperator<Tensor> activation;
    private final double epsilon;
    private final boolean normBias;
    private final boolean attentionBias;
    private final boolean feedForwardBias;
    private final double embeddingDropout;
    private final double attentionDropout;
    private final double feedForwardDropout;
    private final long[] padding;
    private final Rotary rotary;
    private final SlidingWindow window;
    private final SequenceHead pooling;
    private final UnaryOperator<Tensor> classifierActivation;
    private final boolean classifierBias;
    private final double classifierDropout;

    ModernBert(Config config) throws IOException {
        vocabulary = config.size("vocab_size", 50368);
        width = config.size("hidden_size", 768);
        headWidth = config.quotient(width, config.size("num_attention_heads", 12));
        inner = config.size("intermediate_size", 1152);
        layers = config.size("num_hidden_layers", 22);
        positions = config.size("max_position_embeddings", 8192);
        activation = config.choice("hidden_activation", "gelu", Activations.BY_NAME);
        epsilon = config.fraction("norm_eps", 1e-5);
        normBias = config.flag("norm_bias", false);
        attentionBias = config.flag("attention_bias", false);
        feedForwardBias = config.flag("mlp_bias", false);
        embeddingDropout = config.fraction("embedding_dropout", 0);
        attentionDropout = config.fraction("attention_dropout", 0);
        feedForwardDropout = config.fraction("mlp_dropout", 0);
        padding = config.tokens("pad_token_id");

        RopeConfig.Base global = new RopeConfig.Base("global_rope_theta", 160_000);
        RopeConfig.Base local =
                config.isNull("local_rope_theta") ? global : new RopeConfig.Base("local_rope_theta", 10_000);
        rotary = RopeConfig.ofLayers(config, LayerTypes.FULL, global, true, headWidth, positions);
        long period = config.size("global_attn_every_n_layers", 3).value();
        window = new SlidingWindow(
                LayerTypes.sliding(config, layers, index -> index % period != 0),
                config.size("local_attention", 128).value() / 2,
                RopeConfig.ofLayers(config, LayerTypes.SLIDING, local, true, headWidth, positions));

        pooling = config.<SequenceHead>choice(
                "classifier_pooling",
                "cls",
                Map.of(
                        "cls", (hidden, _) -> hidden.select(1, 0),
                        "mean", (hidden, inputs) -> Transformer.mean(hidden, inputs.present())));
        classifierActivation = config.choice("classifier_activation", "gelu", Activations.BY_NAME);
        classifierBias = config.flag("classifier_bias", false);
        classifierDropout = config.fraction("classifier_dropout", 0);
    }

    @Override
    public String name() {
        return "ModernBert";
    }

    @Override
    public Size width() {
        return width;
    }

    @Override
    public String prefix() {
        return "model";
    }

    @Override
    public Transformer body(Assembly at) throws IOException {
        at.expect("layers", layers);
        Embedding tokens = at.tokens("embeddings.tok_embeddings", vocabulary, width, padding, false);
        Layer norm = norm(at, "embeddings.norm");
        UnaryOperator<Tensor> drop = at.dropout("embeddings.drop", embeddingDropout);
        return new Transformer(
                new Embeddings(tokens, null, null, x -> drop.apply(norm.forward(x))),
                at.list("layers", layers, this::block),
                norm(at, "final_norm")::forward,
                false,
                rotary,
                window,
                null,
                width,
                vocabulary,
                (int) positions.value());
    }

    private Layer norm(Assembly at, String name) throws IOException {
        return at.layerNorm(name, width, epsilon, normBias);
    }

    private Block block(Assembly at, int index) throws IOException {
        Layer projections = at.linear("attn.Wqkv", width, width.times(3), attentionBias);
        Attention attention = new Attention(
                at.at("attn").part(),
                x -> projections.forward(x).chunk(3, -1),
                new Attention.Heads(
                        headWidth.value(), 1 / Math.sqrt((double) headWidth.value()), attentionDropout, at.random()),
                at.linear("attn.Wo", width, width, attentionBias));
        UnaryOperator<Tensor> drop = at.dropout("attn.out_drop", attentionDropout);
        return new Block(
                at.part(),
                attention,
                // The first block's input has just been normalised.
                index == 0
                        ? new Residual(UnaryOperator.identity(), drop, UnaryOperator.identity())
                        : Residual.normFirst(norm(at, "attn_norm"), drop),
                Block.gatedByHalves(
                        at.linear("mlp.Wi", width, inner.times(2), feedForwardBias),
                        activation,
                        at.dropout("mlp.drop", feedForwardDropout),
                        at.linear("mlp.Wo", inner, width, feedForwardBias)),
                Residual.normFirst(norm(at, "mlp_norm"), UnaryOperator.identity()));
    }

    @Override
    public SequenceHead classifier(Assembly root, HeadLayers head) throws IOException {
        SequenceHead scores = tokenClassifier(root, head);
        return (hidden, inputs) -> scores.apply(pooling.apply(hidden, inputs), inputs);
    }

    @Override
    public SequenceHead tokenClassifier(Assembly root, HeadLayers head) throws IOException {
        Layer dense = head.hidden(root, "head.dense", width, classifierBias);
        Layer norm = head.areDrawn() && !root.has("head.norm")
                ? root.newLayerNorm("head.norm", width, epsilon, normBias)
                : norm(root, "head.norm");
        UnaryOperator<Tensor> drop = root.dropout("drop", classifierDropout);
        Layer scores = head.scores(root, scores(), width, true);
        return (hidden, _) ->
                scores.forward(drop.apply(norm.forward(classifierActivation.apply(dense.forward(hidden)))));
    }
}
