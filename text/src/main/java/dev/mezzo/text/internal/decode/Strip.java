package dev.mezzo.text.internal.decode;

import java.util.function.Consumer;

/** Removes up to so many copies of a character from each end of a token that arrives in fragments. */
final class Strip implements DecodeStep {
    private final String character;
    private final int maxTrailing;
    private int leadingLeft;
    private String held = "";

    Strip(String character, int maxLeading, int maxTrailing) {
        this.character = character;
        this.leadingLeft = maxLeading;
        this.maxTrailing = maxTrailing;
    }

    @Override
    public void add(String fragment, Consumer<String> next) {
        String text = held + fragment;
        int width = character.length();
        int start = 0;
        for (; leadingLeft > 0 && text.startsWith(character, start); leadingLeft--) {
            start += width;
        }
        if (start < text.length()) {
            leadingLeft = 0;
        }
        int end = text.length();
        for (int i = 0; i < maxTrailing && end - width >= start && text.startsWith(character, end - width); i++) {
            end -= width;
        }
        held = text.substring(end);
        next.accept(text.substring(start, end));
    }
}
