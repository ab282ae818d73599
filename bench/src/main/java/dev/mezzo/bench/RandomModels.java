package dev.mezzo.bench;

import dev.mezzo.core.DType;
import dev.mezzo.io.Safetensors;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Embedder;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Models with the sizes of SmolLM2-135M and all-MiniLM-L6-v2, and random weights, loaded as users load theirs. */
final class RandomModels {
    private static final String TOKENIZER = """
            {"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                       "max_input_chars_per_word": 100, "vocab": {"[UNK]": 0, "word": 1}},
             "pre_tokenizer": {"type": "BertPreTokenizer"}}""";

    private final Map<String, Tensor> weights = new LinkedHashMap<>();
    private final String dtype;

    private RandomModels(String dtype) {
        this.dtype = dtype;
    }

    static Decoder smolLm(String weights) {
        boolean scaled = !weights.endsWith("16");
        try (var _ = MemoryScope.open()) {
            RandomModels model = new RandomModels(scaled ? "bf16" : weights);
            model.add("model.embed_tokens.weight", 49152, 576);
            model.add("model.norm.weight", 576);
            for (int block = 0; block < 30; block++) {
                String prefix = "model.layers.%d.".formatted(block);
                model.add(prefix + "input_layernorm.weight", 576);
                model.add(prefix + "self_attn.q_proj.weight", 576, 576);
                model.add(prefix + "self_attn.k_proj.weight", 192, 576);
                model.add(prefix + "self_attn.v_proj.weight", 192, 576);
                model.add(prefix + "self_attn.o_proj.weight", 576, 576);
                model.add(prefix + "post_attention_layernorm.weight", 576);
                model.add(prefix + "mlp.gate_proj.weight", 1536, 576);
                model.add(prefix + "mlp.up_proj.weight", 1536, 576);
                model.add(prefix + "mlp.down_proj.weight", 576, 1536);
            }
            return model.load(
                    folder -> scaled ? Decoder.load(folder, ScaledFormat.parse(weights)) : Decoder.load(folder), """
                    {"model_type": "llama", "vocab_size": 49152, "hidden_size": 576, "intermediate_size": 1536,
                     "num_hidden_layers": 30, "num_attention_heads": 9, "num_key_value_heads": 3,
                     "max_position_embeddings": 2048, "tie_word_embeddings": true}""");
        }
    }

    static Embedder miniLm(String dtype) {
        try (var _ = MemoryScope.open()) {
            RandomModels model = new RandomModels(dtype);
            model.add("embeddings.word_embeddings.weight", 30522, 384);
            model.add("embeddings.position_embeddings.weight", 512, 384);
            model.add("embeddings.token_type_embeddings.weight", 2, 384);
            model.addWithBias("embeddings.LayerNorm", 384);
            for (int block = 0; block < 6; block++) {
                String prefix = "encoder.layer.%d.".formatted(block);
                for (String part : List.of("self.query", "self.key", "self.value", "output.dense")) {
                    model.addWithBias(prefix + "attention." + part, 384, 384);
                }
                model.addWithBias(prefix + "attention.output.LayerNorm", 384);
                model.addWithBias(prefix + "intermediate.dense", 1536, 384);
                model.addWithBias(prefix + "output.dense", 384, 1536);
                model.addWithBias(prefix + "output.LayerNorm", 384);
            }
            return model.load(Embedder::load, """
                    {"model_type": "bert", "vocab_size": 30522, "hidden_size": 384, "intermediate_size": 1536,
                     "num_hidden_layers": 6, "num_attention_heads": 12, "max_position_embeddings": 512}""");
        }
    }

    /** Matrices are drawn as transformers draws them, and the norms' weights are ones. */
    private void add(String name, long... shape) {
        weights.put(
                name,
                shape.length == 1
                        ? Tensor.ones(DType.parse(dtype), shape)
                        : Cases.values(dtype, shape).mulInPlace(0.02));
    }

    private void addWithBias(String layer, long... shape) {
        add(layer + ".weight", shape);
        weights.put(layer + ".bias", Tensor.zeros(DType.parse(dtype), shape[0]));
    }

    private interface Loader<M> {
        M load(Path folder) throws IOException;
    }

    private <M> M load(Loader<M> loader, String config) {
        try {
            Path folder = Files.createTempDirectory("mezzo-bench");
            List<Path> files = Stream.of("config.json", "tokenizer.json", "model.safetensors")
                    .map(folder::resolve)
                    .toList();
            try {
                Files.writeString(files.get(0), config);
                Files.writeString(files.get(1), TOKENIZER);
                Safetensors.save(files.get(2), weights, Map.of());
                return loader.load(folder);
            } finally {
                for (Path file : files) {
                    Files.deleteIfExists(file);
                }
                Files.delete(folder);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
