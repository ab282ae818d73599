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
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.function.IntPredicate;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Llama, and Mistral, Qwen2 and Qwen3, which differ from it in their biases, in normalising each head and in sliding windows. */
final class Llama extends DecoderFamily {
    private final Variant variant;
    private final Size vocabulary;
    private final Size heads;
    private final Size keyHeads;
    private final Size headWidth;
    private final Size inner;
    private final Size layers;
    private final Size positions;
    private final UnaryOperator<Tensor> activation;
    private final double epsilon;
    private final double attentionDropout;
    private final Rotary rotary;
    private final @Nullable SlidingWindow window;

    private record Variant(
            String name,
            boolean projectionBias,
            boolean outputBias,
            boolean feedForwardBias,
            boolean normalisesHeads) {}

    static Llama llama(Config config) throws IOException {
        boolean bias = config.flag("attention_bias", false);
        return new Llama(config, new Variant("Llama", bias, bias, config.flag("mlp_bias", false), false));
    }

    static Llama mistral(Config config) throws IOException {
        return new Llama(config, new Variant("Mistral", false, false, false, false));
    }

    static Llama qwen2(Config config) throws IOException {
        return new Llama(config, new Variant("Qwen2", true, false, false, false));
    }

    static Llama qwen3(Config config) throws IOException {
        boolean bias = config.flag("attention_bias", false);
        return new Llama(config, new Variant("Qwen3", bias, bias, false, true));
    }

    private Llama(Config config, Variant variant) throws IOException {
        super(config, false, config.size("hidden_size", 4096));
        boolean qwen = variant.name.startsWith("Qwen");
        boolean mistral = variant.name.equals("Mistral");
        this.variant = variant;
        vocabulary = config.size("vocab_size", qwen ? 151936 : 32000);
        heads = config.size("num_attention_heads", 32);
        keyHeads = config.size(
                "num_key_value_heads", mistral && !config.isNull("num_key_value_heads") ? 8 : heads.value());
        config.quotient(heads, keyHeads);
        headWidth = variant.normalisesHeads || config.get("head_dim").isPresent()
                ? config.size("head_dim", 128)
                : config.quotient(width, heads);
        inner = config.size("intermediate_size", qwen ? 22016 : mistral ? 14336 : 11008);
        layers = config.size("num_hidden_layers", 32);
        positions = config.size("max_position_embeddings", qwen ? 32768 : mistral ? 131_072 : 2048);
        activation = config.choice("hidden_act", "silu", Activations.BY_NAME);
        epsilon = config.fraction("rms_norm_eps", 1e-6);
        attentionDropout = config.fraction("attention_dropout", 0);
        rotary = RopeConfig.of(config, headWidth, positions);
        window = qwen ? qwenWindow(config) : mistral ? window(config, _ -> true) : null;
    }

    private @Nullable SlidingWindow qwenWindow(Config config) throws IOException {
        Field stated = config.get("max_window_layers");
        int first = stated.isPresent() ? stated.integer(Config.MAX_SIZE) : 28;
        IntPredicate sliding = LayerTypes.sliding(config, layers, index -> index >= first);
        return config.flag("use_sliding_window", false) ? window(config, sliding) : null;
    }

    private @Nullable SlidingWindow window(Config config, IntPredicate sliding) throws IOException {
        return config.isNull("sliding_window")
                ? null
                : new SlidingWindow(sliding, config.size("sliding_window", 4096).value() - 1, rotary);
    }

    @Override
    public String name() {
        return variant.name;
    }

    @Override
    public String prefix() {
        return "model";
    }

    @Override
    public Transformer body(Assembly at) throws IOException {
        at.expect("layers", layers);
        return new Transformer(
                new Embeddings(
                        at.tokens("embed_tokens", vocabulary, width, padding, tied),
                        null,
                        null,
                        UnaryOperator.identity()),
                at.list("layers", layers, (block, _) -> block(block)),
                at.rmsNorm("norm", width, epsilon)::forward,
                true,
                rotary,
                window,
                null,
                width,
                vocabulary,
                (int) positions.value());
    }

    private Block block(Assembly at) throws IOException {
        boolean bias = variant.feedForwardBias;
        return new Block(
                at.part(),
                attention(at.at("self_attn")),
                Residual.normFirst(at.rmsNorm("input_layernorm", width, epsilon), UnaryOperator.identity()),
                Block.gated(
                        at.linear("mlp.gate_proj", width, inner, bias),
                        at.linear("mlp.up_proj", width, inner, bias),
                        activation,
                        at.linear("mlp.down_proj", inner, width, bias)),
                Residual.normFirst(at.rmsNorm("post_attention_layernorm", width, epsilon), UnaryOperator.identity()));
    }

    private Attention attention(Assembly at) throws IOException {
        Size queries = heads.times(headWidth);
        Size keys = keyHeads.times(headWidth);
        boolean bias = variant.projectionBias;
        return new Attention(
                at.part(),
                Attention.separate(
                        at.linear("q_proj", width, queries, bias),
                        at.linear("k_proj", width, keys, bias),
                        at.linear("v_proj", width, keys, bias)),
                new Attention.Heads(
                        headWidth.value(),
                        1 / Math.sqrt((double) headWidth.value()),
                        attentionDropout,
                        at.random(),
                        headNorm(at, "q_norm"),
                        headNorm(at, "k_norm")),
                at.linear("o_proj", queries, width, variant.outputBias));
    }

    private UnaryOperator<Tensor> headNorm(Assembly at, String name) throws IOException {
        return variant.normalisesHeads ? at.rmsNorm(name, headWidth, epsilon)::forward : UnaryOperator.identity();
    }
}
