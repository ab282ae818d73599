package dev.mezzo.models;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.core.DType;
import dev.mezzo.io.Safetensors;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.TensorAssertions;
import dev.mezzo.testing.Tolerance;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** The tiny models and the results that scripts/fixtures/pretrained_models.py made with transformers. */
final class Fixtures {
    static final List<String> TEXTS = List.of(
            "a tensor", "the loss is scaled in half precision", "", "each layer has a name", "threads share one model");
    static final List<String> LABELS = List.of("memory", "speed", "speed", "other", "memory");
    static final String STORY =
            "a scope frees its tensors when it closes. the optimizer takes a step, and the loss falls. ".repeat(2);

    private static final Path ROOT = Path.of("src/test/resources/transformers");
    private static final ObjectMapper JSON = new ObjectMapper();

    private Fixtures() {}

    static Path folder(String name) {
        return ROOT.resolve(name);
    }

    static Map<String, Tensor> expected(String name) throws IOException {
        return Safetensors.load(ROOT.resolve(name + ".safetensors"));
    }

    /** Loads a folder as the kind of model that the fixture of this name is. */
    static Pretrained load(String name, Path folder) throws IOException {
        return load(name, folder, LoadOptions.DEFAULT);
    }

    static Pretrained load(String name, Path folder, LoadOptions options) throws IOException {
        if (name.startsWith("sentences")) {
            return Embedder.load(folder, options);
        }
        if (name.endsWith("classifier")) {
            return Classifier.load(folder, options);
        }
        return name.matches(".*(bert|mpnet|bidirectional).*")
                ? Encoder.load(folder, options)
                : Decoder.load(folder, options);
    }

    static Path copy(String name, Path target) throws IOException {
        try (Stream<Path> files = Files.walk(folder(name))) {
            for (Path file : files.filter(Files::isRegularFile).toList()) {
                Path copy = target.resolve(folder(name).relativize(file));
                Files.createDirectories(copy.getParent());
                Files.copy(file, copy, StandardCopyOption.REPLACE_EXISTING);
            }
        }
        return target;
    }

    /** Sets the fields of an object, written with single quotes, in a JSON file, which it makes if need be. */
    static void edit(Path file, String fields) throws IOException {
        edit(file, JSON.readTree(fields.replace('\'', '"')));
    }

    /** Null deletes the file, and a list replaces its content. */
    static void edit(Path file, JsonNode fields) throws IOException {
        if (fields.isNull()) {
            Files.delete(file);
            return;
        }
        Files.createDirectories(file.getParent());
        JsonNode content = Files.exists(file) && fields instanceof ObjectNode object
                ? ((ObjectNode) json(file)).setAll(object)
                : fields;
        Files.writeString(file, content.toString());
    }

    static void delete(Path folder) throws IOException {
        try (Stream<Path> files = Files.walk(folder)) {
            for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(file);
            }
        }
    }

    /** Makes the scaled layers multiply by their values in f32, so that those in 4 bits do not round their inputs. */
    static List<Layers.Attachment> withExactInputs(Pretrained model) {
        return Layers.all(model).values().stream()
                .filter(layer -> layer instanceof Linear linear && linear.scaledWeight() != null)
                .map(Linear.class::cast)
                .map(linear -> Layers.hook(
                        linear,
                        (inputs, _) -> List.of(
                                inputs.getFirst().linear(linear.scaledWeight().toTensor(), linear.bias()))))
                .toList();
    }

    /** Runs a model on six ids. */
    static Tensor outputs(Pretrained model) {
        return model.forward(Tensor.of(new long[] {5, 9, 44, 3, 71, 20}, 2, 3)).detach();
    }

    static JsonNode json(Path file) throws IOException {
        return JSON.readTree(file.toFile());
    }

    static void editWeights(Path folder, Consumer<Map<String, Tensor>> change) throws IOException {
        Map<String, Tensor> tensors = Safetensors.load(folder.resolve("model.safetensors"));
        change.accept(tensors);
        Safetensors.save(folder.resolve("model.safetensors"), tensors, Map.of());
    }

    /** The tolerance is a share of the largest expected value, or of 1 if that is larger. */
    static void assertClose(String what, Tensor actual, Tensor expected, double tolerance) {
        assertThat(expected.isFinite().toBooleanArray()).as(what).doesNotContain(false);
        TensorAssertions.assertClose(actual, expected.detach().to(DType.F64), Tolerance.scaled(0, tolerance), what);
    }

    /** Returns a part of what scripts/fixtures/model_tasks.py recorded. */
    static JsonNode task(String name) throws IOException {
        return json(folder("tasks.json")).required(name);
    }

    static List<String> taskTexts(String name) throws IOException {
        return elements(task(name)).map(JsonNode::asText).toList();
    }

    static Tensor taskNumbers(String name) throws IOException {
        return Tensor.of(elements(task(name)).mapToDouble(JsonNode::asDouble).toArray());
    }

    static Stream<JsonNode> elements(JsonNode list) {
        return StreamSupport.stream(list.spliterator(), false);
    }

    static Tensor matrix(float[][] rows) {
        return Tensor.stack(Stream.of(rows).map(row -> Tensor.of(row)).toList(), 0);
    }
}
