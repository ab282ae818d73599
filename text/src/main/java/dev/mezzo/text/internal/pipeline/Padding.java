package dev.mezzo.text.internal.pipeline;

import dev.mezzo.text.internal.json.Field;
import dev.mezzo.text.internal.json.JsonFile;
import dev.mezzo.text.internal.model.Vocabulary;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** What fills the short rows of a batch. */
public record Padding(int id, int typeId) {
    private static final List<String> USUAL_TOKENS = List.of("[PAD]", "<pad>", "<|pad|>", "<|padding|>", "<PAD>");

    /** Asks the tokenizer's own field, then the {@code tokenizer_config.json} beside it, then the vocabulary. */
    static Padding read(Field padding, Path config, Tokens tokens) throws IOException {
        if (padding.isPresent()) {
            return new Padding(
                    padding.object().get("pad_id").integer(tokens.idLimit() - 1),
                    padding.get("pad_type_id").integer(PostProcessor.MAX_TYPE_ID));
        }
        int id = Stream.concat(configured(config).stream(), USUAL_TOKENS.stream())
                .mapToInt(tokens::id)
                .filter(candidate -> candidate != Vocabulary.ABSENT)
                .findFirst()
                .orElse(0);
        return new Padding(id, 0);
    }

    private static Optional<String> configured(Path config) throws IOException {
        if (!Files.exists(config)) {
            return Optional.empty();
        }
        Field token = JsonFile.read(config).get("pad_token");
        if (!token.isPresent()) {
            return Optional.empty();
        }
        return Optional.of(token.isText() ? token.text() : token.get("content").text());
    }
}
