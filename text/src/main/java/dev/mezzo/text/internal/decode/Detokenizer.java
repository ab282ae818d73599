package dev.mezzo.text.internal.decode;

import dev.mezzo.text.internal.search.Finder;
import dev.mezzo.text.internal.unicode.ByteAlphabet;
import dev.mezzo.text.internal.words.ExpansionLimit;
import dev.mezzo.text.internal.words.Metaspace;
import dev.mezzo.text.internal.words.Segment;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/** A tokenizer's decoder, from which each text gets steps of its own. */
public final class Detokenizer {
    private static final int MAX_AFFIX_LENGTH = 64;

    /** What WordPiece's cleanup replaces, in this order. That of transformers leaves "do not" alone. */
    private static final List<Map.Entry<String, String>> CLEANUPS = List.of(
            Map.entry(" .", "."),
            Map.entry(" ?", "?"),
            Map.entry(" !", "!"),
            Map.entry(" ,", ","),
            Map.entry(" ' ", "'"),
            Map.entry(" n't", "n't"),
            Map.entry(" 'm", "'m"),
            Map.entry(" do not", " don't"),
            Map.entry(" 's", "'s"),
            Map.entry(" 've", "'ve"),
            Map.entry(" 're", "'re"));

    private final List<Supplier<DecodeStep>> steps = new ArrayList<>();
    private boolean readsBytes;

    /** @param cleansUpSpaces whether the whole text gets transformers' cleanup, after the decoder */
    public Detokenizer(Field field, boolean cleansUpSpaces) throws IOException {
        if (!field.isPresent()) {
            steps.add(() -> new TokenRewriter(token -> token, " "::concat));
        }
        ExpansionLimit expansion = new ExpansionLimit();
        boolean joined = false;
        for (Field step : field.steps("decoders")) {
            if (step.type().equals("Replace")) {
                expansion.addReplacement(step);
            }
            if (!step.type().equals("Fuse")) {
                steps.add(joined ? onFragments(step) : onTokens(step));
            }
            joined |= step.type().equals("Fuse") || step.type().equals("ByteLevel");
            readsBytes |= step.type().equals("ByteLevel");
        }
        for (Map.Entry<String, String> cleanup : CLEANUPS) {
            if (cleansUpSpaces && !cleanup.getKey().equals(" do not")) {
                steps.add(() -> new ReplaceAcrossFragments(cleanup.getKey(), cleanup.getValue()));
            }
        }
    }

    /** Returns the token that decodes to a text. A byte-level decoder would take the ü of "Zürich" for a byte. */
    public String tokenFor(String text) {
        return readsBytes ? ByteAlphabet.spell(text) : text;
    }

    public DecodeStream start() {
        return new DecodeStream(steps.stream().map(Supplier::get).toList());
    }

    private static Supplier<DecodeStep> onTokens(Field step) throws IOException {
        return switch (step.type()) {
            case "ByteLevel" -> ByteLevelDecoder::new;
            case "ByteFallback" -> ByteFallback::new;
            case "WordPiece" ->
                wordPiece(step.get("prefix").text(), step.get("cleanup").flag());
            case "BPEDecoder" -> {
                String suffix = affix(step.get("suffix"));
                yield () -> new BpeDecoder(suffix);
            }
            case "Metaspace" -> {
                Metaspace spaces = new Metaspace(step);
                yield () ->
                        new TokenRewriter(token -> spaces.restore(token, true), token -> spaces.restore(token, false));
            }
            case "Replace" -> {
                Finder finder = Finder.read(step.get("pattern"));
                String content = step.get("content").text();
                yield () -> (token, next) -> next.accept(
                        Segment.whole(token).replace(finder, content).text());
            }
            case "Strip" -> {
                Supplier<DecodeStep> strip = strip(step);
                yield () -> (token, next) -> strip.get().add(token, next);
            }
            default ->
                throw step.unsupported(
                        "BPEDecoder, ByteFallback, ByteLevel, Fuse, Metaspace, Replace, Strip and WordPiece");
        };
    }

    /** Once tokens are joined, a step must work without seeing the whole text. */
    private static Supplier<DecodeStep> onFragments(Field step) throws IOException {
        if (step.type().equals("Strip")) {
            return strip(step);
        }
        Field literal = step.get("pattern").get("String");
        if (step.type().equals("Replace") && literal.isPresent()) {
            String wanted = affix(literal);
            String content = step.get("content").text();
            return () -> new ReplaceAcrossFragments(wanted, content);
        }
        throw step.unsupported("only Strip, and Replace with a String, after Fuse or ByteLevel");
    }

    private static Supplier<DecodeStep> strip(Field step) throws IOException {
        String character = Character.toString(step.get("content").character());
        int leading = step.get("start").integer(MAX_AFFIX_LENGTH);
        int trailing = step.get("stop").integer(MAX_AFFIX_LENGTH);
        return () -> new Strip(character, leading, trailing);
    }

    private static Supplier<DecodeStep> wordPiece(String prefix, boolean cleansUp) {
        UnaryOperator<String> tidy = cleansUp ? Detokenizer::cleanUp : token -> token;
        return () -> new TokenRewriter(
                tidy, token -> tidy.apply(token.startsWith(prefix) ? token.substring(prefix.length()) : " " + token));
    }

    private static String cleanUp(String token) {
        String clean = token;
        for (Map.Entry<String, String> cleanup : CLEANUPS) {
            clean = clean.replace(cleanup.getKey(), cleanup.getValue());
        }
        return clean;
    }

    private static String affix(Field field) throws IOException {
        if (field.text(MAX_AFFIX_LENGTH).isEmpty()) {
            throw field.mismatch("at least one character");
        }
        return field.text();
    }
}
