package dev.mezzo.bench;

import dev.mezzo.core.DType;
import dev.mezzo.io.Safetensors;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Embedder;
import dev.mezzo.models.LoadOptions;
import dev.mezzo.models.Pretrained;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Models with random weights, loaded as users load theirs. Cases that follow one another share a model, and the next one frees it. */
final class RandomModels {
    private static final String TOKENIZER = """
            {"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                       "max_input_chars_per_word": 100, "vocab": {"[UNK]": 0, "word": 1}},
             "pre_tokenizer": {"type": "BertPreTokenizer"}}""";

    private static final Map<List<Object>, Pretrained> LAST = new HashMap<>();

    private final Map<String, Tensor> weights = new LinkedHashMap<>();
    private final String dtype;

    private RandomModels(String dtype) {
        this.dtype = dtype;
    }

    /** @param format a floating dtype or a scaled format */
    static Decoder decoder(Architecture sizes, String format) {
        return (Decoder) shared(List.of(sizes, format), () -> {
            RandomModels model = new RandomModels(isScaled(format) ? "bf16" : format);
            sizes.weights()
                    .forEach(weight -> model.add(
                            weight.name(),
                            weight.shape().stream().mapToLong(size -> size).toArray()));
            return model.load(folder -> Decoder.load(folder, options(format)), sizes.config());
        });
    }

    private static boolean isScaled(String format) {
        return !format.matches("b?f\\d+");
    }

    private static LoadOptions options(String format) {
        return LoadOptions.DEFAULT.withWeights(isScaled(format) ? ScaledFormat.parse(format) : null);
    }

    private static Pretrained shared(List<Object> key, Supplier<Pretrained> making) {
        if (!LAST.containsKey(key)) {
            LAST.values().forEach(Pretrained::free);
            LAST.clear();
        }
        try (var _ = MemoryScope.open()) {
            return LAST.computeIfAbsent(key, _ -> making.get());
        }
    }

    /** Has the sizes of all-MiniLM-L6-v2. */
    static Embedder miniLm(String format) {
        return (Embedder) shared(List.of(format), () -> {
            RandomModels model = new RandomModels(isScaled(format) ? "f32" : format);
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
            return model.load(folder -> Embedder.load(folder, options(format)), """
                    {"model_type": "bert", "vocab_size": 30522, "hidden_size": 384, "intermediate_size": 1536,
                     "num_hidden_layers": 6, "num_attention_heads": 12, "max_position_embeddings": 512}""");
        });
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
