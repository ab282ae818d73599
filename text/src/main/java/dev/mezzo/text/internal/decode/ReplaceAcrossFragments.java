package dev.mezzo.text.internal.decode;

import java.util.function.Consumer;

/** Replaces a string in a token that arrives in fragments, and holds back an end that may be the start of a match. */
final class ReplaceAcrossFragments implements DecodeStep {
    private final String wanted;
    private final String replacement;
    private String held = "";

    ReplaceAcrossFragments(String wanted, String replacement) {
        this.wanted = wanted;
        this.replacement = replacement;
    }

    @Override
    public void add(String fragment, Consumer<String> next) {
        String text = held + fragment;
        StringBuilder certain = new StringBuilder();
        int at = 0;
        while (at < text.length()) {
            if (text.startsWith(wanted, at)) {
                certain.append(replacement);
                at += wanted.length();
            } else if (wanted.regionMatches(0, text, at, text.length() - at)) {
                break;
            } else {
                certain.append(text.charAt(at++));
            }
        }
        held = text.substring(at);
        next.accept(certain.toString());
    }

    @Override
    public void finish(Consumer<String> next) {
        next.accept(held);
    }
}
