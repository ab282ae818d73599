package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.InputOptions;
import dev.mezzo.cli.input.Texts;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;

/** The different texts of a file, in a fixed random order, since the file may be sorted by topic. */
public final class SampleTexts {
    /** More tokens than this take longer, and change the codes little. */
    private static final int TO_CALIBRATE = 16_384;

    private final List<String> texts;

    private SampleTexts(List<String> texts) {
        this.texts = texts;
    }

    public static SampleTexts read(Path file, InputOptions input, Terminal terminal) throws IOException {
        Set<String> distinct = new LinkedHashSet<>();
        try (Texts texts = input.texts(file, note -> terminal.note("%s", note))) {
            for (List<String> part = texts.next(); !part.isEmpty(); part = texts.next()) {
                part.stream().filter(text -> !text.isBlank()).forEach(distinct::add);
            }
        }
        if (distinct.isEmpty()) {
            throw new IOException("%s has no text; pass a file with one text on each line".formatted(file));
        }
        List<String> shuffled = new ArrayList<>(distinct);
        Collections.shuffle(shuffled, new Random(0));
        return new SampleTexts(shuffled);
    }

    int size() {
        return texts.size();
    }

    /** Returns the first texts, of about so many tokens, where none counts for more than {@code longest}. */
    List<String> first(Tokenizer tokenizer, int tokens, int longest) {
        return leading(texts, tokenizer, tokens, longest);
    }

    /** Returns the last texts, which leaves the first to check the result on. */
    public List<String> toCalibrate(Tokenizer tokenizer, List<String> heldBack) {
        Set<String> unused = Set.copyOf(heldBack);
        return leading(
                texts.reversed().stream().filter(text -> !unused.contains(text)).toList(),
                tokenizer,
                TO_CALIBRATE,
                TO_CALIBRATE);
    }

    private static List<String> leading(List<String> all, Tokenizer tokenizer, int tokens, int longest) {
        int count = 0;
        for (long total = 0; total < tokens && count < all.size(); count++) {
            total += Math.clamp(tokenizer.encode(all.get(count)).length, 1, longest);
        }
        return all.subList(0, count);
    }
}
