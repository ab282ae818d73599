package dev.mezzo.text;

import com.fasterxml.jackson.core.JsonPointer;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** The small tokenizers that {@code scripts/fixtures/tokenizers_package.py} made, and the package's results on them. */
final class Samples {
    private static final ObjectMapper JSON =
            JsonMapper.builder().enable(JsonReadFeature.ALLOW_SINGLE_QUOTES).build();
    private static final Map<String, JsonNode> RESULTS = new LinkedHashMap<>();
    private static final Map<String, Tokenizer> LOADED = new HashMap<>();

    static {
        resource("results").forEach(result -> RESULTS.put(result.get("name").asText(), result));
    }

    static final List<String> NAMES = List.copyOf(RESULTS.keySet());
    static final List<String> TEXTS = strings(resource("texts"));

    private Samples() {}

    static JsonNode resource(String name) {
        try (InputStream stream = Samples.class.getResourceAsStream("/python/" + name + ".json")) {
            return JSON.readTree(stream);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static JsonNode json(String text) throws IOException {
        return JSON.readTree(text);
    }

    static JsonNode results(String name) {
        return RESULTS.get(name);
    }

    /** A new copy of a sample's {@code tokenizer.json}. */
    static ObjectNode description(String name) {
        ObjectNode parts = results(name).get("parts").deepCopy();
        ObjectNode description = (ObjectNode) resource(parts.remove("base").asText());
        if (parts.has("model")) {
            description.withObject("/model").setAll((ObjectNode) parts.remove("model"));
        }
        return description.setAll(parts);
    }

    /** A sample with the field at a JSON pointer replaced by some JSON, which may use single quotes. */
    static ObjectNode edited(String name, String pointer, String json) throws IOException {
        return edit(description(name), pointer, json);
    }

    static ObjectNode edit(ObjectNode description, String pointer, String json) throws IOException {
        JsonPointer place = JsonPointer.compile(pointer);
        switch (description.at(place.head())) {
            case ArrayNode list -> list.set(place.last().getMatchingIndex(), JSON.readTree(json));
            case JsonNode object -> ((ObjectNode) object).set(place.last().getMatchingProperty(), JSON.readTree(json));
        }
        return description;
    }

    /** A byte-level tokenizer whose normalizer replaces each match with a section sign. */
    static ObjectNode marking(String regex) throws IOException {
        ObjectNode description = edited("gpt2", "/normalizer", "{'type': 'Replace', 'content': '§'}");
        description.withObject("/normalizer/pattern").put("Regex", regex);
        return description.without("added_tokens");
    }

    static synchronized Tokenizer tokenizer(String name) throws IOException {
        if (!LOADED.containsKey(name)) {
            LOADED.put(name, load(description(name)));
        }
        return LOADED.get(name);
    }

    static Tokenizer load(JsonNode description) throws IOException {
        return load(JSON.writeValueAsBytes(description));
    }

    static Tokenizer load(byte[] content) throws IOException {
        Path folder = Files.createTempDirectory("tokenizer");
        Path file = Files.write(folder.resolve("tokenizer.json"), content);
        try {
            return Tokenizer.from(folder);
        } finally {
            Files.delete(file);
            Files.delete(folder);
        }
    }

    /** The start and the end of each token in turn. */
    static long[] offsets(TokenBatch batch) {
        int[] starts = batch.startOffsets();
        int[] ends = batch.endOffsets();
        return IntStream.range(0, 2 * starts.length)
                .mapToLong(i -> (i % 2 == 0 ? starts : ends)[i / 2])
                .toArray();
    }

    static long[] longs(JsonNode list) {
        return JSON.convertValue(list, long[].class);
    }

    static List<String> strings(JsonNode list) {
        return List.of(JSON.convertValue(list, String[].class));
    }
}
