package dev.mezzo.text.internal.model;

import dev.mezzo.text.json.Field;
import java.io.IOException;

/** Encodes single words. */
public sealed interface SubwordModel permits BytePairEncoding, Unigram, WordPiece {
    int MAX_AFFIX_LENGTH = 64;

    Vocab vocabulary();

    /**
     * Returns three numbers for each token: its id, and the start and end of its chars in the word, which are at least
     * one. The caller must not change them.
     */
    int[] encode(String word);

    static SubwordModel read(Field model) throws IOException {
        return switch (type(model.object())) {
            case "BPE" -> new BytePairEncoding(model);
            case "Unigram" -> new Unigram(model);
            case "WordPiece" -> new WordPiece(model);
            case String other ->
                throw model.refusal(Field.quote(other) + " is not supported; Mezzo has BPE, Unigram and WordPiece");
        };
    }

    /** Early files, such as GPT-2's and BERT's own, do not name the type. */
    static String type(Field model) throws IOException {
        if (model.get("type").isPresent()) {
            return model.type();
        }
        if (model.get("merges").isPresent()) {
            return "BPE";
        }
        if (model.get("max_input_chars_per_word").isPresent()) {
            return "WordPiece";
        }
        return model.get("vocab").isList() ? "Unigram" : "WordLevel";
    }
}
