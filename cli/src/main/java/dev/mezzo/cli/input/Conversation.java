package dev.mezzo.cli.input;

import dev.mezzo.text.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * An example for a chat model.
 *
 * @param place its file and line, for messages
 */
public record Conversation(String place, List<Message> messages) {
    /** The usual names of the fields or columns that hold a system message, and further input for the prompt. */
    static final List<String> SYSTEM_NAMES = List.of("system", "system_prompt");

    static final List<String> INPUT_NAMES = List.of("input", "context");

    /** Returns the texts that are not blank, as paragraphs. */
    static String joined(List<String> texts) {
        return texts.stream().filter(text -> !text.isBlank()).collect(Collectors.joining("\n\n"));
    }

    /** Makes one of a single turn. The system message and the further input may be empty. */
    static Conversation of(String place, String system, String prompt, String input, String reply) {
        List<Message> messages = new ArrayList<>();
        if (!system.isBlank()) {
            messages.add(Message.system(system));
        }
        messages.add(Message.user(input.isBlank() ? prompt : prompt + "\n\n" + input));
        messages.add(Message.assistant(reply));
        return new Conversation(place, messages);
    }
}
