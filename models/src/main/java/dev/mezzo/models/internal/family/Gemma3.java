package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Attention;
import dev.mezzo.models.internal.transformer.Block;
import dev.mezzo.models.internal.transformer.Embeddings;
import dev.mezzo.models.internal.transformer.Norm;
import dev.mezzo.models.internal.transformer.Residual;
import dev.mezzo.models.internal.transformer.Rotary;
import dev.mezzo.models.internal.transformer.SlidingWindow;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.function.UnaryOperator;

/** Gemma 3's text model, which has a norm on both sides of each branch, and sliding windows in most blocks. */
final class Gemma3 extends DecoderFamily {
    private final Size vocabulary;
    private final Size heads;
    private final Size keyHeads;
    private final Size headWidth;
    private final Size inner;
    private final Size layers;
    private final Size positions;
    private final UnaryOperator<Tensor> activation;
    private final double epsilon;
    private final double scale;
    private final boolean bias;
    private final double attentionDropout;
    private final boolean causal;
    private final Rotary rotary;
    private final SlidingWindow window;

    static Family of(Config config) throws IOException {
        Gemma3 gemma = new Gemma3(config);
        return gemma.causal ? gemma : new Bidirectional(gemma);
    }

    private Gemma3(Config config) throws IOException {
        super(config, true, config.size("hidden_size", 2304));
        vocabulary = config.size("vocab_size", 262_208);
        heads = config.size("num_attention_heads", 8);
        keyHeads = config.size("num_key_value_heads", 4);
        config.quotient(heads, keyHeads);
        headWidth = config.size("head_dim", 256);
        inner = config.size("intermediate_size", 9216);
        layers = config.size("num_hidden_layers", 26);
        positions = config.size("max_position_embeddings", 131_072);
        activation = config.choice("hidden_activation", "gelu_pytorch_tanh", Activations.BY_NAME);
        epsilon = config.fraction("rms_norm_eps", 1e-6);
        scale = 1 / Math.sqrt(config.positive("query_pre_attn_scalar", 256));
        bias = config.flag("attention_bias", false);
        attentionDropout = config.fraction("attention_dropout", 0);
        causal = !config.flag("use_bidirectional_attention", false);

        RopeConfig.Base global = new RopeConfig.Base("rope_theta", 1_000_000);
        RopeConfig.Base local = new RopeConfig.Base("rope_local_base_freq", 10_000);
        rotary = RopeConfig.ofLayers(config, LayerTypes.FULL, global, true, headWidth, positions);
        long period = config.size("sliding_window_pattern", 6).value();
        long span = config.size("sliding_window", 4096).value();
        window = new SlidingWindow(
                LayerTypes.sliding(config, layers, index -> (index + 1) % period != 0),
                causal ? span - 1 : span / 2,
                RopeConfig.ofLayers(config, LayerTypes.SLIDING, local, false, headWidth, positions));
    }

    @Override
    public String name() {
        return "Gemma3Text";
    }

    @Override
    public String languageModel() {
        return "Gemma3ForCausalLM";
    }

    @Override
    public String prefix() {
        return "model";
    }

    @Override
    public Transformer body(Assembly at) throws IOException {
        at.expect("layers", layers);
        double growth = (float) Math.sqrt((double) width.value());
        return new Transformer(
                new Embeddings(
                        at.tokens("embed_tokens", vocabulary, width, padding, tied), null, null, x -> x.mul(growth)),
                at.list("layers", layers, (block, _) -> block(block)),
                norm(at, "norm", width)::forward,
                causal,
                rotary,
                window,
                null,
                width,
                vocabulary,
                (int) positions.value());
    }

    private Layer norm(Assembly at, String name, Size size) throws IOException {
        return at.add(name, new Norm(Norm.Kind.RMS_PLUS_ONE, at.weight(name, size), null, epsilon));
    }

    private Block block(Assembly at) throws IOException {
        return new Block(
                at.part(),
                attention(at.at("self_attn")),
                Residual.normFirst(
                        norm(at, "input_layernorm", width), norm(at, "post_attention_layernorm", width)::forward),
                Block.gated(
                        at.linear("mlp.gate_proj", width, inner, false),
                        at.linear("mlp.up_proj", width, inner, false),
                        activation,
                        at.linear("mlp.down_proj", inner, width, false)),
                Residual.normFirst(
                        norm(at, "pre_feedforward_layernorm", width),
                        norm(at, "post_feedforward_layernorm", width)::forward));
    }

    private Attention attention(Assembly at) throws IOException {
        Size queries = heads.times(headWidth);
        Size keys = keyHeads.times(headWidth);
        return new Attention(
                at.part(),
                Attention.separate(
                        at.linear("q_proj", width, queries, bias),
                        at.linear("k_proj", width, keys, bias),
                        at.linear("v_proj", width, keys, bias)),
                new Attention.Heads(
                        headWidth.value(),
                        scale,
                        attentionDropout,
                        at.random(),
                        norm(at, "q_norm", headWidth)::forward,
                        norm(at, "k_norm", headWidth)::forward),
                at.linear("o_proj", queries, width, bias));
    }
}
