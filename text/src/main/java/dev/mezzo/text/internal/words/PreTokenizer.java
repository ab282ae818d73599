package dev.mezzo.text.internal.words;

import dev.mezzo.text.internal.search.Finder;
import dev.mezzo.text.internal.unicode.Characters;
import dev.mezzo.text.internal.words.Split.Behavior;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.function.Consumer;

/** Splits a normalized text into words, which no token crosses. No word is empty. */
@FunctionalInterface
public interface PreTokenizer {
    PreTokenizer NONE = (segment, words) -> words.accept(segment);

    void split(Segment segment, Consumer<Segment> words);

    static PreTokenizer read(Field field, ExpansionLimit expansion) throws IOException {
        PreTokenizer chain = NONE;
        for (Field step : field.steps("pretokenizers")) {
            chain = chain.then(step(step, expansion));
        }
        return chain;
    }

    private static PreTokenizer step(Field step, ExpansionLimit expansion) throws IOException {
        return switch (step.type()) {
            case "BertPreTokenizer" -> atWhitespace().then(atPunctuation(Behavior.ISOLATED));
            case "WhitespaceSplit" -> atWhitespace();
            // The package runs this one with another engine, whose word characters include the two joiners.
            case "Whitespace" ->
                new Split(
                        Finder.regex("[\\w\\x{200C}\\x{200D}]+|[^\\w\\x{200C}\\x{200D}\\s]+"), Behavior.REMOVED, true);
            case "Punctuation" ->
                atPunctuation(
                        step.get("behavior").isPresent() ? Behavior.read(step.get("behavior")) : Behavior.ISOLATED);
            case "Digits" ->
                new Split(
                        Finder.each(Characters::isNumber),
                        step.get("individual_digits").flag() ? Behavior.ISOLATED : Behavior.CONTIGUOUS);
            case "CharDelimiterSplit" ->
                new Split(
                        Finder.literal(Character.toString(step.get("delimiter").character())), Behavior.REMOVED);
            case "Split" ->
                new Split(
                        Finder.read(step.get("pattern")),
                        Behavior.read(step.get("behavior")),
                        step.get("invert").flag());
            case "Metaspace" -> {
                expansion.add(step, 2);
                yield new Metaspace(step);
            }
            case "ByteLevel" -> {
                expansion.add(step, 4);
                yield byteLevel(step);
            }
            default ->
                throw step.unsupported("BertPreTokenizer, ByteLevel, CharDelimiterSplit, Digits, Metaspace,"
                        + " Punctuation, Split, Whitespace and WhitespaceSplit");
        };
    }

    private static PreTokenizer atWhitespace() {
        return new Split(Finder.each(Characters::isWhitespace), Behavior.REMOVED);
    }

    private static PreTokenizer atPunctuation(Behavior behavior) {
        return new Split(Finder.each(Characters::isPunctuation), behavior);
    }

    private static PreTokenizer byteLevel(Field step) throws IOException {
        PreTokenizer chain = NONE;
        if (step.get("add_prefix_space").flag()) {
            chain = (segment, words) -> words.accept(segment.text().startsWith(" ") ? segment : segment.prepend(" "));
        }
        if (step.get("use_regex").flagOr(true)) {
            String gpt2Words = "'(?:[stmd]|re|ve|ll)| ?(?:\\p{L}+|\\p{N}+|[^\\s\\p{L}\\p{N}]+)|\\s+(?!\\S)|\\s+";
            chain = chain.then(new Split(Finder.regex(gpt2Words), Behavior.ISOLATED));
        }
        return chain.then((segment, words) -> words.accept(segment.inBytes()));
    }

    private PreTokenizer then(PreTokenizer next) {
        return (segment, words) -> split(segment, word -> next.split(word, words));
    }
}
