package dev.mezzo.cli.input;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.mezzo.text.Message;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** Reads conversations from JSON Lines or from one JSON list, in the forms of OpenAI, ShareGPT and Alpaca. */
public final class ConversationFile {
    /** A tree takes many times the memory of its text, and no model reads so much at once. */
    private static final int MAX_CHARACTERS = 1 << 22;

    private static final Map<String, String> SHAREGPT_ROLES = Map.of("human", "user", "gpt", "assistant");

    /** Fields that change what a model should read or learn, and that a message cannot carry. */
    private static final List<String> UNSUPPORTED =
            List.of("tools", "functions", "tool_calls", "function_call", "images", "reasoning_content");

    private final String place;

    private ConversationFile(String place) {
        this.place = place;
    }

    public static List<Conversation> read(Path file, String text) throws IOException {
        ObjectMapper mapper = new ObjectMapper();
        List<Conversation> all = new ArrayList<>();
        int line = 1;
        // Files that were joined end to end keep their byte order marks.
        try (JsonParser parser = mapper.createParser(text.replace("\n\uFEFF", "\n "))) {
            JsonToken token = parser.nextToken();
            boolean inList = token == JsonToken.START_ARRAY;
            for (token = inList ? parser.nextToken() : token; token != null; token = parser.nextToken()) {
                if (token == JsonToken.END_ARRAY) {
                    continue;
                }
                line = parser.currentTokenLocation().getLineNr();
                ConversationFile example = new ConversationFile("%s, line %d".formatted(file, line));
                int start = (int) parser.currentTokenLocation().getCharOffset();
                if (token != JsonToken.START_OBJECT) {
                    throw example.refusal(
                            "is no object; write one such as {\"messages\": [...]} for each conversation");
                }
                int end = (int) parser.skipChildren().currentLocation().getCharOffset();
                if (end - start > MAX_CHARACTERS) {
                    throw example.refusal(
                            "has %d characters, and the limit is %d; split it".formatted(end - start, MAX_CHARACTERS));
                }
                all.add(example.conversation(mapper.readTree(text.substring(start, end))));
            }
        } catch (JsonProcessingException e) {
            throw new IOException(
                    "%s is not JSON Lines from line %d on: %s; write one object on each line"
                            .formatted(
                                    file,
                                    e.getLocation() == null
                                            ? line
                                            : e.getLocation().getLineNr(),
                                    e.getOriginalMessage().lines().findFirst().orElse("")),
                    e);
        }
        if (all.isEmpty()) {
            throw new IOException("%s has no conversations; write one on each line".formatted(file));
        }
        return all;
    }

    private Conversation conversation(JsonNode example) throws IOException {
        requireSupported(example);
        String system = joined(example, Conversation.SYSTEM_NAMES);
        List<Message> messages = new ArrayList<>(system.isBlank() ? List.of() : List.of(Message.system(system)));
        messages.addAll(history(example.path("history")));
        Optional<String> list = firstOf(example, "messages", "conversations", "conversation");
        if (list.isPresent()) {
            messages.addAll(messages(example, list.get()));
            return new Conversation(place, messages);
        }
        PairNames names = PairNames.replies()
                .filter(pair -> example.has(pair.first()) && example.has(pair.second()))
                .findFirst()
                .orElseThrow(
                        () -> refusal(
                                "has neither messages, nor a prompt and a completion, and JSON Lines is read only as conversations; export other examples as CSV, or end the file's name with .txt to take it as plain text"));
        if (example.path(names.first()).isArray()) {
            messages.addAll(messages(example, names.first()));
            messages.addAll(messages(example, names.second()));
        } else {
            String input = joined(example, Conversation.INPUT_NAMES);
            messages.addAll(
                    Conversation.of(place, "", text(example, names.first()), input, text(example, names.second()))
                            .messages());
        }
        return new Conversation(place, messages);
    }

    private String joined(JsonNode example, List<String> names) throws IOException {
        List<String> texts = new ArrayList<>();
        for (String name : names) {
            texts.add(example.hasNonNull(name) ? text(example, name) : "");
        }
        return Conversation.joined(texts);
    }

    private List<Message> history(JsonNode pairs) throws IOException {
        List<Message> messages = new ArrayList<>();
        for (JsonNode pair : pairs.asText("").isEmpty() ? pairs : List.of(pairs)) {
            if (pair.size() != 2 || !pair.path(0).isTextual() || !pair.path(1).isTextual()) {
                throw refusal("has a 'history' that is no list of [prompt, reply]; write it so, or as messages");
            }
            messages.add(Message.user(pair.path(0).textValue()));
            messages.add(Message.assistant(pair.path(1).textValue()));
        }
        return messages;
    }

    private List<Message> messages(JsonNode example, String name) throws IOException {
        if (!example.path(name).isArray()) {
            throw refusal("has no list in '%s'; write one of objects with a role and a content".formatted(name));
        }
        List<Message> messages = new ArrayList<>();
        for (JsonNode turn : example.path(name)) {
            messages.add(message(turn));
        }
        return messages;
    }

    private Message message(JsonNode turn) throws IOException {
        requireSupported(turn);
        if (turn.hasNonNull("weight") && turn.path("weight").asDouble() != 1) {
            throw refusal("gives a message a weight, and finetune learns every reply alike; remove it");
        }
        String role = text(turn, firstOf(turn, "from").orElse("role")).toLowerCase(Locale.ROOT);
        role = SHAREGPT_ROLES.getOrDefault(role, role);
        // Most templates would pass over a misspelt role in silence.
        if (!List.of("system", "developer", "user", "assistant", "tool").contains(role)) {
            throw refusal("has the role '%.40s'; use system, user or assistant".formatted(role));
        }
        String name = firstOf(turn, "value").orElse("content");
        if (!turn.path(name).isArray()) {
            return new Message(role, text(turn, name));
        }
        StringBuilder parts = new StringBuilder();
        for (JsonNode part : turn.path(name)) {
            parts.append(text(part, "text"));
        }
        return new Message(role, parts.toString());
    }

    private void requireSupported(JsonNode object) throws IOException {
        for (String name : UNSUPPORTED) {
            if (!object.path(name).isEmpty() || !object.path(name).asText("").isEmpty()) {
                throw refusal("has '%s', and finetune learns only messages of text; remove it".formatted(name));
            }
        }
    }

    private static Optional<String> firstOf(JsonNode object, String... names) {
        return Stream.of(names).filter(object::hasNonNull).findFirst();
    }

    private String text(JsonNode object, String name) throws IOException {
        if (!object.path(name).isTextual()) {
            throw refusal("has no string in '%s'; write one, or remove the conversation".formatted(name));
        }
        return object.path(name).textValue();
    }

    private IOException refusal(String reason) {
        return new IOException(place + ": " + reason);
    }
}
