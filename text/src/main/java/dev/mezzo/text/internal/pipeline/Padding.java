package dev.mezzo.text.internal.pipeline;

import dev.mezzo.text.internal.config.TokenizerConfig;
import dev.mezzo.text.internal.model.Vocab;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.Optional;
import java.util.stream.Stream;

/** The id that fills the short rows of a batch, and its side. */
public record Padding(int id, boolean left) {
    /** Where nothing names a token, transformers refuses to pad. Any id will do, since the mask hides it. */
    static Padding read(TokenizerConfig config, Field padding, AddedVocabulary tokens) throws IOException {
        Optional<String> named = config.specialToken("pad");
        if (named.isEmpty() && padding.isPresent()) {
            return new Padding(padding.object().get("pad_id").integer(tokens.idLimit() - 1), config.padsLeft());
        }
        int id = Stream.concat(named.stream(), Stream.of("[PAD]", "<pad>", "<|pad|>", "<|padding|>", "<PAD>"))
                .mapToInt(tokens::id)
                .filter(candidate -> candidate != Vocab.ABSENT)
                .findFirst()
                .orElse(0);
        return new Padding(id, config.padsLeft());
    }
}
