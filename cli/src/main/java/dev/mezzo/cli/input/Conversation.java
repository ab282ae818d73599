package dev.mezzo.cli.input;

import dev.mezzo.text.Message;
import java.util.ArrayList;
import java.util.List;

/**
 * An example for a chat model.
 *
 * @param place its file and line, for messages
 */
public record Conversation(String place, List<Message> messages) {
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
