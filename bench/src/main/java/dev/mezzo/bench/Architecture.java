package dev.mezzo.bench;

import java.util.ArrayList;
import java.util.List;

/** The sizes of a decoder whose head is tied to its table of tokens. */
record Architecture(
        String type, int vocabulary, int width, int inner, int blocks, int heads, int keyHeads, int headWidth) {
    static final Architecture SMOLLM2_135M = new Architecture("llama", 49152, 576, 1536, 30, 9, 3, 64);
    static final Architecture QWEN3_0_6B = new Architecture("qwen3", 151936, 1024, 3072, 28, 16, 8, 128);

    static final int POSITIONS = 2048;

    /** A weight, by its names in transformers and in llama.cpp. A norm's has one dimension. */
    record Weight(String name, String ggufName, List<Integer> shape) {}

    List<Weight> weights() {
        List<Weight> all = new ArrayList<>();
        all.add(new Weight("model.embed_tokens.weight", "token_embd.weight", List.of(vocabulary, width)));
        all.add(new Weight("model.norm.weight", "output_norm.weight", List.of(width)));
        for (int block = 0; block < blocks; block++) {
            all.add(inBlock(block, "input_layernorm", "attn_norm", width));
            all.add(inBlock(block, "self_attn.q_proj", "attn_q", heads * headWidth, width));
            all.add(inBlock(block, "self_attn.k_proj", "attn_k", keyHeads * headWidth, width));
            all.add(inBlock(block, "self_attn.v_proj", "attn_v", keyHeads * headWidth, width));
            all.add(inBlock(block, "self_attn.o_proj", "attn_output", width, heads * headWidth));
            if (type.equals("qwen3")) {
                all.add(inBlock(block, "self_attn.q_norm", "attn_q_norm", headWidth));
                all.add(inBlock(block, "self_attn.k_norm", "attn_k_norm", headWidth));
            }
            all.add(inBlock(block, "post_attention_layernorm", "ffn_norm", width));
            all.add(inBlock(block, "mlp.gate_proj", "ffn_gate", inner, width));
            all.add(inBlock(block, "mlp.up_proj", "ffn_up", inner, width));
            all.add(inBlock(block, "mlp.down_proj", "ffn_down", width, inner));
        }
        return all;
    }

    private static Weight inBlock(int block, String name, String ggufName, Integer... shape) {
        return new Weight(
                "model.layers.%d.%s.weight".formatted(block, name),
                "blk.%d.%s.weight".formatted(block, ggufName),
                List.of(shape));
    }

    String config() {
        return """
                {"model_type": "%s", "vocab_size": %s, "hidden_size": %s, "intermediate_size": %s, "num_hidden_layers": %s,
                 "num_attention_heads": %s, "num_key_value_heads": %s, "head_dim": %s, "max_position_embeddings": %s,
                 "tie_word_embeddings": true}""".formatted(type, vocabulary, width, inner, blocks, heads, keyHeads, headWidth, POSITIONS);
    }
}
