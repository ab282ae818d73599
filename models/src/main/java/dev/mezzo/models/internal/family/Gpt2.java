package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Attention;
import dev.mezzo.models.internal.transformer.Block;
import dev.mezzo.models.internal.transformer.Embeddings;
import dev.mezzo.models.internal.transformer.Residual;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.function.UnaryOperator;

final class Gpt2 extends DecoderFamily {
    private final Size vocabulary;
    private final Size headWidth;
    private final Size inner;
    private final Size layers;
    private final Size positions;
    private final UnaryOperator<Tensor> activation;
    private final double epsilon;
    private final double scale;
    private final boolean scalesByDepth;
    private final double embeddingDropout;
    private final double attentionDropout;
    private final double residualDropout;

    Gpt2(Config config) throws IOException {
        super(config, true, config.size("hidden_size", "n_embd", 768));
        vocabulary = config.size("vocab_size", 50257);
        headWidth = config.quotient(width, config.size("num_attention_heads", "n_head", 12));
        inner = config.size("n_inner", new Size(4 * width.value(), "n_inner"));
        layers = config.size("num_hidden_layers", "n_layer", 12);
        positions = config.size("max_position_embeddings", "n_positions", 1024);
        activation = config.choice("activation_function", "gelu_new", Activations.BY_NAME);
        epsilon = config.fraction("layer_norm_epsilon", 1e-5);
        scale = config.flag("scale_attn_weights", true) ? 1 / Math.sqrt((double) headWidth.value()) : 1;
        scalesByDepth = config.flag("scale_attn_by_inverse_layer_idx", false);
        embeddingDropout = config.fraction("embd_pdrop", 0.1);
        attentionDropout = config.fraction("attn_pdrop", 0.1);
        residualDropout = config.fraction("resid_pdrop", 0.1);
    }

    @Override
    public String name() {
        return "GPT2";
    }

    @Override
    public String languageModel() {
        return "GPT2LMHeadModel";
    }

    @Override
    public boolean transposes(String layer) {
        return layer.matches(".*\\.c_(attn|proj|fc)");
    }

    @Override
    public String tokenScores() {
        return "classifier";
    }

    @Override
    public String prefix() {
        return "transformer";
    }

    @Override
    public Transformer body(Assembly at) throws IOException {
        at.expect("h", layers);
        return new Transformer(
                new Embeddings(
                        at.tokens("wte", vocabulary, width, new long[0], tied),
                        at.embedding("wpe", positions, width),
                        null,
                        at.dropout("drop", embeddingDropout)),
                at.list("h", layers, this::block),
                at.layerNorm("ln_f", width, epsilon)::forward,
                true,
                width,
                vocabulary,
                (int) positions.value());
    }

    private Block block(Assembly at, int index) throws IOException {
        Layer projections = at.transposedLinear("attn.c_attn", width, width.times(3));
        return new Block(
                at.part(),
                new Attention(
                        at.at("attn").part(),
                        x -> projections.forward(x).chunk(3, -1),
                        new Attention.Heads(
                                headWidth.value(),
                                scalesByDepth ? scale / (index + 1) : scale,
                                attentionDropout,
                                at.random()),
                        at.transposedLinear("attn.c_proj", width, width)),
                Residual.normFirst(
                        at.layerNorm("ln_1", width, epsilon), at.dropout("attn.resid_dropout", residualDropout)),
                Block.feedForward(
                        at.transposedLinear("mlp.c_fc", width, inner),
                        activation,
                        at.transposedLinear("mlp.c_proj", inner, width)),
                Residual.normFirst(at.layerNorm("ln_2", width, epsilon), at.dropout("mlp.dropout", residualDropout)));
    }
}
