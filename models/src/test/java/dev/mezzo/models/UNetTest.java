package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.amp.Rule;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.io.Safetensors;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Optimizer;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares with what scripts/fixtures/unets.py stored of diffusers. */
class UNetTest {
    static final List<String> MODELS = List.of("sd1", "sd2", "ddpm", "scale-shift", "no-middle");

    private static final Path ROOT = Path.of("src/test/resources/diffusers");
    private static final String WEIGHTS = "diffusion_pytorch_model.safetensors";

    /** How many inputs the errors of autocast are averaged over, as in the script. */
    private static final int DRAWS = 8;

    @TempDir
    Path folder;

    private static Map<String, Tensor> expected(String name) throws IOException {
        return Safetensors.load(ROOT.resolve(name + ".safetensors"));
    }

    private static UNet load(String name) throws IOException {
        UNet model = UNet.load(ROOT.resolve(name));
        model.to(DType.F32);
        return model;
    }

    private static Tensor predict(UNet model, Map<String, Tensor> inputs) {
        return inputs.containsKey("context")
                ? model.forward(inputs.get("sample"), inputs.get("timesteps"), inputs.get("context"))
                : model.forward(inputs.get("sample"), inputs.get("timesteps"));
    }

    private static Tensor gradients(UNet model, Tensor output, Map<String, Tensor> inputs) {
        model.parameters().forEach(Tensor::zeroGrad);
        output.to(DType.F32).mul(inputs.get("probe")).sum().backward();
        return Tensor.cat(
                new TreeMap<>(model.namedParameters())
                        .values().stream()
                                .map(parameter -> parameter.grad().flatten())
                                .toList(),
                0);
    }

    private static double relativeError(Tensor found, Tensor exact) {
        return found.detach().to(DType.F32).sub(exact).norm().item()
                / exact.norm().item();
    }

    private Path copy(String name) throws IOException {
        for (String file : List.of("config.json", WEIGHTS)) {
            Files.copy(ROOT.resolve(name).resolve(file), folder.resolve(file), StandardCopyOption.REPLACE_EXISTING);
        }
        return folder;
    }

    @ParameterizedTest
    @FieldSource("MODELS")
    void outputsAndGradientsAreDiffusers(String name) throws IOException {
        Map<String, Tensor> expected = expected(name);
        UNet model = load(name);
        Tensor output = predict(model, expected);
        Fixtures.assertClose("output", output, expected.get("output"), 1e-4);
        Tensor found = gradients(model, output, expected);
        assertThat(found.shape()).isEqualTo(expected.get("gradients").shape());
        long start = 0;
        for (Map.Entry<String, Tensor> parameter : new TreeMap<>(model.namedParameters()).entrySet()) {
            long end = start + parameter.getValue().numel();
            Fixtures.assertClose(
                    parameter.getKey(),
                    found.slice(0, start, end),
                    expected.get("gradients").slice(0, start, end),
                    1e-4);
            start = end;
        }
    }

    /** Both round after each norm, so for any one model it is chance which of the two strays further. */
    @Test
    @Tag("heavy")
    void overAllModelsAutocastStraysNoFurtherThanPyTorchs() throws IOException {
        Map<String, Double> means = new TreeMap<>();
        for (String name : MODELS) {
            errorsOverPyTorchs(name, Policy.standard())
                    .forEach((what, ratio) -> means.merge(what, ratio / MODELS.size(), Double::sum));
        }
        assertThat(means).hasSize(4).allSatisfy((_, mean) -> assertThat(mean).isLessThanOrEqualTo(1));
    }

    @ParameterizedTest
    @FieldSource("MODELS")
    @Tag("heavy")
    void withNormsInF32EachModelStraysNoFurtherThanPyTorchs(String name) throws IOException {
        assertThat(errorsOverPyTorchs(name, Policy.standard().with("groupNorm", Rule.NEVER)))
                .hasSize(4)
                .allSatisfy((_, ratio) -> assertThat(ratio).isLessThanOrEqualTo(1));
    }

    private static Map<String, Double> errorsOverPyTorchs(String name, Policy policy) throws IOException {
        Map<String, Tensor> expected = expected(name);
        UNet model = load(name);
        Map<String, Double> errors = new TreeMap<>();
        for (int draw = 0; draw < DRAWS; draw++) {
            try (var _ = MemoryScope.open()) {
                Map<String, Tensor> inputs = new TreeMap<>(expected);
                inputs.put("sample", expected.get("sample").mul(1 + draw / 16.0));
                Tensor exact = predict(model, inputs);
                Tensor exactGradients = gradients(model, exact, inputs);
                for (DType precision : List.of(DType.BF16, DType.F16)) {
                    Tensor output;
                    try (var _ = Autocast.to(precision, policy)) {
                        output = predict(model, inputs);
                    }
                    assertThat(output.dtype()).isEqualTo(precision);
                    double ofGradients = relativeError(gradients(model, output, inputs), exactGradients);
                    errors.merge(precision.name() + ".output", relativeError(output, exact) / DRAWS, Double::sum);
                    errors.merge(precision.name() + ".gradients", ofGradients / DRAWS, Double::sum);
                }
            }
        }
        errors.replaceAll((what, error) -> error / expected.get(what).item());
        return errors;
    }

    @Test
    void timestepsThatBf16CannotTellApartDiffer() throws IOException {
        UNet model = load("ddpm");
        Tensor sample = expected("ddpm").get("sample");
        List<Tensor> waves = new ArrayList<>();
        try (var _ = Layers.hook(Layers.all(model).get("time_embedding.linear_1"), (inputs, layer) -> {
                    waves.add(inputs.getFirst().copy().persist());
                    return layer.apply(inputs);
                });
                var _ = Autocast.to(DType.BF16)) {
            var _ = model.forward(sample, Tensor.scalar(999L));
        }
        assertThat(waves.getFirst().select(1, 0).item()).isCloseTo(Math.sin(999), within(1e-6));
    }

    @Test
    void oneTimestepServesTheWholeBatchAndF16WeightsComputeInF32() throws IOException {
        UNet model = UNet.load(ROOT.resolve("sd2/unet"));
        Map<String, Tensor> inputs = expected("sd2");
        assertThat(model.parameters()).allMatch(parameter -> parameter.dtype() == DType.F16);
        Tensor output = model.forward(inputs.get("sample"), Tensor.scalar(421.0), inputs.get("context"));
        Fixtures.assertClose("last", output.select(0, 2), inputs.get("output").select(0, 2), 1e-4);
    }

    @Test
    void dropoutActsOnlyInTraining() throws IOException {
        UNet model = load("ddpm");
        Map<String, Tensor> inputs = expected("ddpm");
        model.train();
        assertThat(relativeError(predict(model, inputs), inputs.get("output"))).isGreaterThan(0.01);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sd2", "ddpm"})
    void adaptersLearnAndAreMergedInTheSavedFolder(String name) throws IOException {
        UNet model = UNet.load(ROOT.resolve(name));
        Map<String, Tensor> inputs = expected(name);
        Lora.addTo(model, 2, Generator.seeded(0));
        Optimizer optimizer = new Sgd(model.parameters(), 0.01);
        predict(model, inputs).mul(inputs.get("probe")).sum().backward();
        optimizer.step();
        model.namedParameters()
                .forEach((path, parameter) ->
                        assertThat(parameter.grad() != null).as(path).isEqualTo(path.contains(".lora_")));
        Tensor tuned = predict(model, inputs);
        assertThat(relativeError(tuned, inputs.get("output"))).isGreaterThan(1e-3);

        Files.writeString(folder.resolve("diffusion_pytorch_model.fp16.safetensors"), "stale");
        model.save(folder);
        assertThat(folder.toFile().list()).containsExactlyInAnyOrder("config.json", WEIGHTS);
        Fixtures.assertClose("saved", predict(UNet.load(folder), inputs), tuned, 1e-5);
    }

    @Test
    void aNewModelIsWhatItsSavedConfigDescribes() throws IOException {
        Generator random = Generator.seeded(1);
        UNet model = UNet.create(2, 3, List.of(8, 16), random);
        Map<String, Tensor> inputs = Map.of(
                "sample", random.randn(2, 2, 5, 6), "timesteps", random.rand(2).mul(999));
        model.save(folder);
        assertThat(predict(model, inputs).shape().toArray()).containsExactly(2, 3, 5, 6);
        Fixtures.assertClose("saved", predict(UNet.load(folder), inputs), predict(model, inputs), 1e-5);
        assertThatThrownBy(() -> UNet.create(2, 3, List.of(12), random))
                .hasMessageContainingAll("[12]", "multiples of 8");
    }

    @Test
    void aModelThatDiffusersCouldNotRunIsNotSaved() throws IOException {
        UNet model = load("sd1");
        Layers.narrow(model, ScaledFormat.INT8, path -> path.endsWith("linear_2"));
        assertThatThrownBy(() -> model.save(folder)).hasMessageContaining("'time_embedding.linear_2' has a narrowed");
        model.state().get("conv_in.bias").fillInPlace(Double.NaN);
        assertThatThrownBy(() -> model.save(folder)).hasMessageContaining("'conv_in.bias' is not finite");
        assertThat(folder).isEmptyDirectory();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            {'_class_name': 'AutoencoderKL'}                        | _class_name: 'AutoencoderKL' is not supported
            {'addition_embed_type': 'text_time'}                    | addition_embed_type: 'text_time' is not supported
            {'only_cross_attention': [true, false]}                 | only_cross_attention: '[true,false]' is not supported
            {'num_class_embeds': 10}                                | num_class_embeds: '10' is not supported
            {'invented_later': 1}                                   | invented_later: '1' is not supported
            {'act_fn': 'mish'}                                      | act_fn: 'mish' is not supported
            {'up_block_types': ['UpBlock2D', 'KUpBlock2D']}         | up_block_types[1]: 'KUpBlock2D' is not supported
            {'mid_block_type': 'UNetMidBlock2D'}                    | mid_block_type: 'UNetMidBlock2D' is not supported
            {'attention_head_dim': 3}                               | attention_head_dim is 3, which does not divide
            {'norm_num_groups': null}                               | norm_num_groups: must be at least 1
            {'cross_attention_dim': 7}                              | cross_attention_dim is 7, but
            {'layers_per_block': 2}                                 | down_blocks.0.resnets.1.norm1.weight, which
            {'mid_block_type': null}                                | without the tensor 'mid_block.
            """)
    void aConfigIsRefusedByItsFieldAndNothingLeaks(String fields, String message) throws IOException {
        Fixtures.edit(copy("sd1").resolve("config.json"), fields);
        long before = Memory.liveBytes();
        assertThatThrownBy(() -> UNet.load(folder))
                .isInstanceOf(IOException.class)
                .hasMessageContaining(message);
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(before);
    }

    /** A field that is read refuses a value of the wrong type, so only those that are passed over let it load. */
    @ParameterizedTest
    @CsvSource({
        "sd1, UNet2DConditionModel, sample_size addition_time_embed_dim upcast_attention resnet_skip_time_act"
                + " resnet_out_scale_factor projection_class_embeddings_input_dim mid_block_only_cross_attention"
                + " cross_attention_norm addition_embed_type_num_heads",
        "ddpm, UNet2DModel, sample_size num_train_timesteps"
    })
    void everyFieldOfDiffusersIsReadOrKnownToBeHarmless(String name, String kind, String harmless) throws IOException {
        List<String> passedOver = new ArrayList<>();
        for (JsonNode field : Fixtures.json(ROOT.resolve("fields.json")).get(kind)) {
            Fixtures.edit(copy(name).resolve("config.json"), "{'%s': 'other'}".formatted(field.asText()));
            try (var _ = MemoryScope.open()) {
                UNet.load(folder).free();
                passedOver.add(field.asText());
            } catch (IOException e) {
                assertThat(e).hasMessageContaining(field.asText() + ": ");
            }
        }
        assertThat(passedOver).containsExactlyInAnyOrder(harmless.split(" ", -1));
    }

    @Test
    void aFolderNeedsAConfigAndWeightsUnderEitherName() throws IOException {
        assertThatThrownBy(() -> UNet.load(folder)).hasMessageContaining("has no config.json");
        Files.move(copy("sd1").resolve(WEIGHTS), folder.resolve("diffusion_pytorch_model.bin"));
        assertThat(UNet.load(folder).parameters()).hasSameSizeAs(load("sd1").parameters());
        Files.delete(folder.resolve("diffusion_pytorch_model.bin"));
        assertThatThrownBy(() -> UNet.load(folder)).hasMessageContaining("has no " + WEIGHTS);
    }

    @Test
    void misshapenInputsAreNamed() throws IOException {
        UNet model = load("sd1");
        Tensor sample = Tensor.zeros(2, 4, 4, 4);
        Tensor step = Tensor.scalar(1L);
        Tensor context = Tensor.zeros(2, 3, model.contextWidth());
        assertThatThrownBy(() -> model.forward(Tensor.zeros(2, 3, 4, 4), step, context))
                .hasMessageContainingAll("UNet.forward", "[2, 3, 4, 4]", "[batch, 4, height, width]");
        assertThatThrownBy(() -> model.forward(sample, Tensor.zeros(3), context))
                .hasMessageContainingAll("[3]", "[2]");
        assertThatThrownBy(() -> model.forward(sample, step)).hasMessageContainingAll("missing", "[2, length, 6]");
        assertThatThrownBy(() -> model.forward(sample, step, Tensor.zeros(2, 3, 5)))
                .hasMessageContaining("[2, 3, 5]");
        assertThatThrownBy(() -> load("ddpm").forward(Tensor.zeros(2, 3, 4, 4), step, context))
                .hasMessageContaining("takes no context");
    }
}
