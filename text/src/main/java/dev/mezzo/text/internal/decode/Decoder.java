package dev.mezzo.text.internal.decode;

import dev.mezzo.text.internal.json.Field;
import dev.mezzo.text.internal.search.Finder;
import dev.mezzo.text.internal.words.Growth;
import dev.mezzo.text.internal.words.Metaspace;
import dev.mezzo.text.internal.words.Piece;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/** A tokenizer's decoder, from which each text gets stages of its own. */
public final class Decoder {
    private static final int MAX_AFFIX_LENGTH = 64;

    /** What WordPiece's cleanup replaces, in this order. */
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

    private final List<Supplier<Stage>> stages = new ArrayList<>();

    public Decoder(Field field) throws IOException {
        if (!field.isPresent()) {
            stages.add(() -> new FirstAndRest(token -> token, " "::concat));
        }
        Growth growth = new Growth();
        boolean joined = false;
        for (Field step : field.steps("decoders")) {
            if (step.type().equals("Replace")) {
                growth.addReplacement(step);
            }
            if (!step.type().equals("Fuse")) {
                stages.add(joined ? onFragments(step) : onTokens(step));
            }
            joined |= step.type().equals("Fuse") || step.type().equals("ByteLevel");
        }
    }

    public Decoding start() {
        return new Decoding(stages.stream().map(Supplier::get).toList());
    }

    private static Supplier<Stage> onTokens(Field step) throws IOException {
        return switch (step.type()) {
            case "ByteLevel" -> Utf8Assembler::new;
            case "ByteFallback" -> ByteFallback::new;
            case "WordPiece" ->
                wordPiece(step.get("prefix").text(), step.get("cleanup").flag());
            case "BPEDecoder" -> {
                String suffix = affix(step.get("suffix"));
                yield () -> new WordEndings(suffix);
            }
            case "Metaspace" -> {
                Metaspace spaces = new Metaspace(step);
                yield () ->
                        new FirstAndRest(token -> spaces.restore(token, true), token -> spaces.restore(token, false));
            }
            case "Replace" -> {
                Finder finder = Finder.read(step.get("pattern"));
                String content = step.get("content").text();
                yield () -> (token, next) ->
                        next.accept(new Piece(token, 0).replace(finder, content).text());
            }
            case "Strip" -> {
                Supplier<Stage> strip = strip(step);
                yield () -> (token, next) -> strip.get().add(token, next);
            }
            default ->
                throw step.unsupported(
                        "BPEDecoder, ByteFallback, ByteLevel, Fuse, Metaspace, Replace, Strip and WordPiece");
        };
    }

    /** Once tokens are joined, a step must work without seeing the whole text. */
    private static Supplier<Stage> onFragments(Field step) throws IOException {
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

    private static Supplier<Stage> strip(Field step) throws IOException {
        String character = Character.toString(step.get("content").character());
        int leading = step.get("start").integer(MAX_AFFIX_LENGTH);
        int trailing = step.get("stop").integer(MAX_AFFIX_LENGTH);
        return () -> new Strip(character, leading, trailing);
    }

    private static Supplier<Stage> wordPiece(String prefix, boolean cleansUp) {
        UnaryOperator<String> tidy = cleansUp ? Decoder::cleanUp : token -> token;
        return () -> new FirstAndRest(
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
