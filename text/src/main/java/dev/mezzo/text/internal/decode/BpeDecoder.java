package dev.mezzo.text.internal.decode;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The BPEDecoder: the suffix that ends a word becomes a space, except in the last token. */
final class BpeDecoder implements DecodeStep {
    private final String suffix;
    private @Nullable String held;

    BpeDecoder(String suffix) {
        this.suffix = suffix;
    }

    @Override
    public void add(String token, Consumer<String> next) {
        release(" ", next);
        if (token.contains(suffix)) {
            held = token;
        } else {
            next.accept(token);
        }
    }

    @Override
    public void finish(Consumer<String> next) {
        release("", next);
    }

    private void release(String ending, Consumer<String> next) {
        if (held != null) {
            next.accept(held.replace(suffix, ending));
            held = null;
        }
    }
}
