package dev.mezzo.models;

import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import dev.mezzo.tensor.Tensor;
import com.fasterxml.jackson.databind.JsonNode;
import java.util.stream.StreamSupport;

/** What scripts/fixtures/model_tasks.py recorded. */
final class TaskFixtures {
    private TaskFixtures() {}

    static JsonNode get(String name) throws IOException {
        return Fixtures.json(Fixtures.folder("tasks.json")).required(name);
    }

    static Stream<JsonNode> elements(JsonNode list) {
        return StreamSupport.stream(list.spliterator(), false);
    }

    static List<String> texts(String name) throws IOException {
        return elements(get(name)).map(JsonNode::asText).toList();
    }

    static Tensor numbers(String name) throws IOException {
        return Tensor.of(elements(get(name)).mapToDouble(JsonNode::asDouble).toArray());
    }
}
