package dev.mezzo.models.internal.texts;

import dev.mezzo.text.TokenDecoder;
import dev.mezzo.text.Tokenizer;
import java.util.function.Consumer;

/** The text of the tokens after a prompt. It decodes the prompt too, since a text's first token loses its space. */
public final class Continuation {
    private final TokenDecoder decoder;
    private final Consumer<String> receiver;
    private final StringBuilder text = new StringBuilder();
    private int promptLeft;
    private int tokens;

    public Continuation(Tokenizer tokenizer, long[] prompt, Consumer<String> receiver) {
        this.decoder = tokenizer.decoder();
        this.receiver = receiver;
        this.promptLeft = tokenizer.decode(prompt).length();
        for (long id : prompt) {
            promptLeft -= decoder.add(id).length();
        }
    }

    public int tokens() {
        return tokens;
    }

    public void add(long id) {
        tokens++;
        pass(decoder.add(id));
    }

    public String finish() {
        pass(decoder.finish());
        return text.toString();
    }

    /** The decoder may have held back the prompt's end. */
    private void pass(String piece) {
        int skipped = Math.min(promptLeft, piece.length());
        promptLeft -= skipped;
        if (skipped < piece.length()) {
            text.append(piece, skipped, piece.length());
            receiver.accept(piece.substring(skipped));
        }
    }
}
