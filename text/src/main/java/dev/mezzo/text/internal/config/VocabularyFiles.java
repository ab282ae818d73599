package dev.mezzo.text.internal.config;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.text.internal.model.Vocab;
import dev.mezzo.text.internal.unicode.Characters;
import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** Reads the files of an older folder as a {@code tokenizer.json} that has only a model. A tokenizer class builds the rest. */
final class VocabularyFiles {
    static final String WORD_LIST = "vocab.txt";
    static final String VOCABULARY = "vocab.json";
    static final String MERGES = "merges.txt";

    private static final int MAX_MEBIBYTES = 32;
    private static final int MAX_LINES = 1 << 20;

    private VocabularyFiles() {}

    /** A token's id is the number of its line, from 0. */
    static Field wordPiece(Path file) throws IOException {
        ObjectNode tokenizer = JsonNodeFactory.instance.objectNode();
        ObjectNode vocab = tokenizer.putObject("model").put("type", "WordPiece").putObject("vocab");
        int id = 0;
        for (String line : lines(file)) {
            vocab.put(line.substring(0, Characters.whitespaceStart(line, line.length(), 0)), id++);
        }
        return JsonFile.of(file, tokenizer);
    }

    static Field bytePairs(Path file) throws IOException {
        Field vocab = JsonFile.read(file, MAX_MEBIBYTES);
        // What is refused later is blamed on the merges.
        if (vocab.names().isEmpty()) {
            throw vocab.refusal("has no tokens");
        }
        for (String token : vocab.names()) {
            vocab.get(token).integer(Vocab.MAX_ID);
        }
        Path merges = file.resolveSibling(MERGES);
        ObjectNode tokenizer = JsonNodeFactory.instance.objectNode();
        tokenizer.putObject("pre_tokenizer").put("type", "ByteLevel");
        ObjectNode model = tokenizer.putObject("model").put("type", "BPE").set("vocab", vocab.copy());
        lines(merges).forEach(model.putArray("merges")::add);
        return JsonFile.of(merges, tokenizer);
    }

    /** Leaves out the empty lines at the end. */
    private static List<String> lines(Path file) throws IOException {
        Field whole = JsonFile.text(file, MAX_MEBIBYTES);
        if (whole.text().isBlank()) {
            throw whole.refusal("is empty; copy or download the file again");
        }
        if (whole.text().chars().filter(c -> c == '\n').count() > MAX_LINES) {
            throw whole.refusal("has more than " + MAX_LINES + " lines");
        }
        return List.of(whole.text().split("\r?\n"));
    }
}
