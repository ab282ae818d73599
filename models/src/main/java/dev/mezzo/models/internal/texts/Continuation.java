package dev.mezzo.models.internal.texts;

import dev.mezzo.text.TokenDecoder;
import dev.mezzo.text.Tokenizer;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** The text of the tokens after a prompt. It decodes the prompt too, since a text's first token loses its space. */
public final class Continuation {
    private final TokenDecoder decoder;
    private final StopStrings stops;
    private final Set<Long> specialStops;
    private final StringBuilder text = new StringBuilder();
    private int promptLeft;
    private int tokens;
    private boolean endedAtSpecial;

    public Continuation(Tokenizer tokenizer, long[] prompt, List<String> stopStrings, Consumer<String> receiver) {
        this.decoder = tokenizer.decoder();
        this.stops = new StopStrings(stopStrings, piece -> {
            text.append(piece);
            receiver.accept(piece);
        });
        // A special token adds no text, so a stop string that spells one would never be seen.
        this.specialStops = stopStrings.stream()
                .flatMap(stop -> tokenizer.id(stop).stream().boxed())
                .filter(id -> tokenizer
                                .decodeWithSpecialTokens(id)
                                .contains(tokenizer.token(id).orElseThrow())
                        && tokenizer.decode(id).isEmpty())
                .collect(Collectors.toSet());
        this.promptLeft = tokenizer.decode(prompt).length();
        for (long id : prompt) {
            promptLeft -= decoder.add(id).length();
        }
    }

    public int tokens() {
        return tokens;
    }

    /** Returns whether the text goes on. */
    public boolean add(long id) {
        tokens++;
        endedAtSpecial = specialStops.contains(id);
        pass(decoder.add(id));
        return !isStopped();
    }

    public boolean isStopped() {
        return endedAtSpecial || stops.found();
    }

    public String finish() {
        pass(decoder.finish());
        stops.finish();
        return text.toString();
    }

    /** The decoder may have held back the prompt's end. */
    private void pass(String piece) {
        int skipped = Math.min(promptLeft, piece.length());
        promptLeft -= skipped;
        stops.add(piece.substring(skipped));
    }
}
