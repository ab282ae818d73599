package dev.mezzo.models;

import static dev.mezzo.models.Fixtures.outputs;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.io.Output;
import dev.mezzo.io.Safetensors;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The oracle is the wide model, given the values that the codes stand for. */
@MemoryScoped(mayLeak = true)
final class ScaledModelsTest {
    private static final Path RELEASED = Path.of("src/test/resources/released/0.2.0");

    @TempDir
    Path folder;

    private static Pretrained narrowed(String name, ScaledFormat format) throws IOException {
        return Fixtures.load(name, Fixtures.folder(name), LoadOptions.DEFAULT.withWeights(format));
    }

    /** Release 0.2.0 wrote these folders, and what it computed from them. They must never be written again. */
    @ParameterizedTest
    @ValueSource(strings = {"llama-int8", "gpt2-e4m3", "qwen3-mxfp8", "sentences-mxfp4"})
    void layoutOneOpens(String name) throws IOException {
        Pretrained model = Fixtures.load(name, RELEASED.resolve(name));
        // That release did not round the inputs of a weight in 4 bits.
        if (name.endsWith("4")) {
            Fixtures.withExactInputs(model);
        }
        Fixtures.assertClose(
                name,
                outputs(model),
                Safetensors.load(RELEASED.resolve("outputs.safetensors")).get(name),
                1e-5);
    }

    /** Release 0.2.0 wrote the first, and could not run it. */
    @Test
    void aConvertedF64ModelRuns() throws IOException {
        FolderConverter.to(ScaledFormat.INT8).convert(Fixtures.folder("distilbert"), Output.to(folder));
        for (Path converted : List.of(RELEASED.resolve("distilbert-int8"), folder)) {
            Fixtures.assertClose(
                    "vectors",
                    Fixtures.matrix(Embedder.load(converted).embed(Fixtures.TEXTS)),
                    Fixtures.expected("distilbert").get("vectors"),
                    0.02);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "llama, int8",
        "llama3, mxfp4",
        "llama, int4",
        "gpt2, int4",
        "bert-classifier, int4",
        "gpt2, e4m3",
        "gpt2, mxfp4",
        "qwen2, mxfp8",
        "qwen3-classifier, int8",
        "bert, mxfp4",
        "distilbert-classifier, e4m3",
        "sentences, int8"
    })
    void everyWayToNarrowAModelGivesTheSameOne(String name, String formatName) throws IOException {
        ScaledFormat format = ScaledFormat.parse(formatName);
        Pretrained model = narrowed(name, format);
        Map<String, ScaledTensor> scaled = Adapter.scaledLayers(model);
        assertThat(scaled).hasSizeGreaterThan(4);

        Pretrained oracle = Fixtures.load(name, Fixtures.folder(name));
        oracle.to(DType.F32);
        Map<String, Tensor> state = oracle.state();
        scaled.forEach((path, weight) -> state.get(path + ".weight")
                .copyInPlace(path.contains(".c_") ? weight.toTensor().transpose(0, 1) : weight.toTensor()));
        Layers.all(oracle).forEach((path, layer) -> {
            if (formatName.endsWith("4") && scaled.containsKey(path) && layer instanceof Linear) {
                var _ = Layers.hook(layer, (inputs, inner) -> inner.apply(List.of(inEightBits(inputs.getFirst()))));
            }
        });
        Fixtures.assertClose("outputs", outputs(model), outputs(oracle), 1e-5);

        Pretrained inMemory = Fixtures.load(name, Fixtures.folder(name));
        Layers.narrow(inMemory, format, scaled::containsKey);
        model.save(folder.resolve("saved"));
        FolderConverter.to(format).convert(Fixtures.folder(name), Output.to(folder.resolve("converted")));
        for (Pretrained other : List.of(
                inMemory,
                Fixtures.load(name, folder.resolve("saved")),
                Fixtures.load(name, folder.resolve("converted")))) {
            assertThat(outputs(other).toFloatArray()).isEqualTo(outputs(model).toFloatArray());
            assertThat(other.state().keySet())
                    .containsExactlyInAnyOrderElementsOf(model.state().keySet());
            assertThat(Set.copyOf(Adapter.scaledLayers(other).values())).hasSameSizeAs(Set.copyOf(scaled.values()));
        }
    }

    private static Tensor inEightBits(Tensor x) {
        return Tensor.cat(
                x.split(32, -1).stream()
                        .map(block -> {
                            Tensor scale = block.abs().max(-1).unsqueeze(-1).div(127);
                            return block.div(scale).round().mul(scale);
                        })
                        .toList(),
                -1);
    }

    /** The words are put together as compressed-tensors documents them: eight codes plus 8, the first in the lowest bits. */
    @Test
    void publishedW4A16CheckpointsLoad() throws IOException {
        Path published = Fixtures.copy("llama", folder);
        String weight = "model.layers.0.mlp.down_proj.weight";
        Tensor codes = Generator.seeded(0).randint(-8, 8, 16, 20),
                scales = Generator.seeded(1).uniform(0.01, 0.1, 16, 1).to(DType.BF16);
        long[] all = codes.toLongArray();
        int[] words = new int[16 * 3];
        for (int i = 0; i < all.length; i++) {
            words[i / 20 * 3 + i % 20 / 8] |= (int) (all[i] + 8) << (4 * (i % 20 % 8));
        }
        Fixtures.editWeights(published, tensors -> {
            tensors.remove(weight);
            tensors.put(weight + "_packed", Tensor.of(words, 16, 3));
            tensors.put(weight + "_scale", scales);
            tensors.put(weight + "_shape", Tensor.of(new long[] {16, 20}));
        });
        String config =
                "{'quantization_config': {'quant_method': 'compressed-tensors', 'format': 'pack-quantized', 'config_groups': {'group_0': {'targets': ['Linear'], 'weights': {'num_bits': %s, 'group_size': 128, 'symmetric': true}}}}}";
        Fixtures.edit(published.resolve("config.json"), config.formatted(4));
        assertThat(Adapter.scaledLayers(Decoder.load(published)).values())
                .singleElement()
                .satisfies(found -> assertThat(found.toTensor().toFloatArray())
                        .isEqualTo(codes.to(DType.F32).mul(scales).toFloatArray()));

        Fixtures.edit(published.resolve("config.json"), config.formatted(8));
        assertThatThrownBy(() -> Decoder.load(published)).hasMessageContaining("4 bits only");
    }

    @Test
    void blocksThatDoNotFillAMatrixSurviveSaving() throws IOException {
        Decoder model = Decoder.load(Fixtures.folder("llama"));
        Layers.narrow(model, ScaledFormat.INT8.perBlock(3, 7), path -> path.contains("mlp"));
        Layers.narrow(model, ScaledFormat.E4M3.perBlock(1, 6), path -> path.contains("q_proj"));
        Layers.narrow(model, ScaledFormat.E4M3.perTensor(), path -> path.equals("lm_head"));
        model.save(folder);
        assertThat(outputs(Decoder.load(folder)).toFloatArray())
                .isEqualTo(outputs(model).toFloatArray());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            weight_scale_inv | 12 | 12 | {'quant_method': 'fp8', 'weight_block_size': [12, 12]}
            weight_scale     | 1  | 99 | {'quant_method': 'compressed-tensors', 'config_groups': {'group_0': {'targets': ['Linear'], 'weights': {'group_size': null}}}}
            weight_scale     | 12 | 12 | {'quant_method': 'compressed-tensors', 'config_groups': {'a': {'targets': ['re:x'], 'weights': {'group_size': 2}}, 'b': {'targets': ['Linear'], 'weights': {'block_structure': '12x12'}}}}
            weight_scale     | 99 | 99 | {'quant_method': 'fp8', 'activation_scheme': 'static'}
            """)
    void publishedFp8CheckpointsLoad(String scaleName, int rows, int columns, String config) throws IOException {
        Path wide = Fixtures.copy("llama", folder.resolve("wide"));
        Path published = Fixtures.copy("llama", folder.resolve("published"));
        Map<String, Tensor> meant = new HashMap<>();
        Fixtures.editWeights(
                published,
                tensors -> List.copyOf(tensors.keySet()).stream()
                        .filter(name -> name.endsWith("proj.weight"))
                        .forEach(name -> {
                            Tensor codes =
                                    tensors.get(name).to(DType.F32).mul(100).to(DType.F8_E4M3);
                            Tensor scales = Generator.seeded(name.hashCode())
                                    .uniform(
                                            0.005,
                                            0.02,
                                            Math.ceilDiv(codes.size(0), rows),
                                            Math.ceilDiv(codes.size(1), columns))
                                    .to(DType.BF16);
                            Tensor spread = scales.indexSelect(
                                            0, Tensor.arange(codes.size(0)).floorDiv(rows))
                                    .indexSelect(1, Tensor.arange(codes.size(1)).floorDiv(columns));
                            meant.put(name, codes.to(DType.F32).mul(spread));
                            tensors.put(name, codes);
                            tensors.put(name.replace("weight", scaleName), rows == 99 ? scales.reshape() : scales);
                            tensors.put(name.replace("weight", "input_scale"), Tensor.scalar(0.1f));
                        }));
        Fixtures.edit(published.resolve("config.json"), "{'quantization_config': %s}".formatted(config));
        Fixtures.editWeights(wide, tensors -> tensors.putAll(meant));
        Fixtures.assertClose("outputs", outputs(Decoder.load(published)), outputs(Decoder.load(wide)), 1e-5);
        Fixtures.assertClose(
                "narrowed again",
                outputs(Decoder.load(published, ScaledFormat.MXFP4)),
                outputs(Decoder.load(wide, ScaledFormat.MXFP4)),
                0);
    }

    @Test
    void aFolderThatCannotBeReadRightIsRefused() throws IOException {
        String weight = "model.layers.0.mlp.up_proj.weight";
        Map<String, Consumer<Map<String, Tensor>>> damages = Map.of(
                "zero points", tensors -> tensors.put(weight + "_zero_point", Tensor.ones(DType.I8, 20, 1)),
                "do not make a weight", tensors -> tensors.put(weight + "_scale", Tensor.ones(7, 1)),
                "floating-point", tensors -> tensors.remove(weight + "_scale"),
                "weight_g_idx", tensors -> tensors.put(weight + "_g_idx", Tensor.arange(16)));
        for (var damage : damages.entrySet()) {
            narrowed("llama", ScaledFormat.INT8).save(folder);
            Fixtures.editWeights(folder, damage.getValue());
            assertThatIOException().isThrownBy(() -> Decoder.load(folder)).withMessageContaining(damage.getKey());
        }
        Path file = folder.resolve("model.safetensors");
        Safetensors.save(file, Safetensors.load(file), Map.of("mezzo.scaled_weights", "2"));
        assertThatIOException().isThrownBy(() -> Decoder.load(folder)).withMessageContaining("newer Mezzo");
    }

    @ParameterizedTest
    @ValueSource(strings = {"llama", "gpt2"})
    @Tag("heavy")
    void loraOnAFourBitModelLearnsResumesAndSavesWhatItLearned(String name) throws IOException {
        FineTuningOptions options = FineTuningOptions.DEFAULT
                .withEpochs(20)
                .withMaxLength(32)
                .withLearningRate(0.01)
                .withPrecision(DType.F32);
        List<Decoder> models = new ArrayList<>();
        for (int i = 0; i < 2; i++) {
            models.add((Decoder) narrowed(name, ScaledFormat.MXFP4));
            Lora.addTo(models.get(i), 4, Generator.seeded(0));
        }
        double before = models.getFirst().loss(Fixtures.STORY, 32);
        try (FineTuning whole = FineTuning.onText(models.getFirst(), Fixtures.STORY, options);
                FineTuning resumed = FineTuning.onText(models.getLast(), Fixtures.STORY, options.withRecompute(true))) {
            while (!whole.isFinished()) {
                whole.step();
                if (whole.steps() == 5) {
                    whole.save(folder.resolve("run"));
                }
            }
            resumed.resume(folder.resolve("run"));
            while (!resumed.isFinished()) {
                resumed.step();
            }
            assertThat(resumed.losses()).isEqualTo(whole.losses());
        }
        Decoder model = models.getFirst();
        double after = model.loss(Fixtures.STORY, 32);
        assertThat(after).isLessThan(before - 0.3);
        model.save(folder.resolve("model"));
        Lora.merge(model);
        assertThat(Decoder.load(folder.resolve("model")).loss(Fixtures.STORY, 32))
                .isEqualTo(model.loss(Fixtures.STORY, 32))
                .isCloseTo(after, within(1e-5));
    }
}
