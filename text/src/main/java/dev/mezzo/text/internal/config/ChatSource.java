package dev.mezzo.text.internal.config;

import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** A folder's chat template, unparsed. Only those who chat hear of a damaged one, since it changes no other ids. */
public sealed interface ChatSource {
    /** A template, with its file and its field if it has one. */
    record Found(String text, String place) implements ChatSource {}

    record Damaged(IOException refusal) implements ChatSource {}

    record Absent(String place) implements ChatSource {}

    /** As in transformers, the file overrides the field. */
    static ChatSource read(Field field, @Nullable Path folder) {
        Path file = folder == null ? null : folder.resolve("chat_template.jinja");
        try {
            if (file != null && Files.exists(file, LinkOption.NOFOLLOW_LINKS)) {
                return found(JsonFile.text(file, 1));
            }
            if (!field.isList()) {
                return field.isPresent() ? found(field) : new Absent(field.place());
            }
            for (Field entry : field.list()) {
                if (entry.object().get("name").text().equals("default")) {
                    return found(entry.get("template"));
                }
            }
            throw field.refusal(
                    "has no template named 'default'; pass the text of one to Tokenizer.chatTemplate(String)");
        } catch (IOException e) {
            return new Damaged(e);
        }
    }

    private static ChatSource found(Field template) throws IOException {
        if (template.text().isBlank()) {
            throw template.refusal("is empty; copy or download the file again");
        }
        return new Found(template.text(), template.place());
    }
}
