package dev.mezzo.text.internal.model;

import static dev.mezzo.text.internal.model.Vocab.ABSENT;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.text.internal.unicode.ByteAlphabet;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.Arrays;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** The model of GPT-2 and Llama: starts with a symbol for each character, and merges pairs of symbols. */
final class BytePairEncoding implements SubwordModel {
    private final Vocab vocabulary;
    private final Merges merges;
    private final String continuingPrefix;
    private final String endingSuffix;
    private final boolean prefersWholeWords;
    private final boolean fusesUnknowns;

    /** The token of each byte, for characters that have none. All are absent without byte fallback. */
    private final int[] byteTokens = new int[256];

    /** If absent, a character without a token is dropped. */
    private final int unknown;

    private final WordCache cache = new WordCache();

    BytePairEncoding(Field model) throws IOException {
        Field dropout = model.get("dropout");
        if (dropout.isPresent() && dropout.number() != 0) {
            throw dropout.refusal("is not supported, since it makes the ids random; set it to null");
        }
        vocabulary = new Vocab(model.get("vocab"));
        continuingPrefix = affix(model.get("continuing_subword_prefix"));
        endingSuffix = affix(model.get("end_of_word_suffix"));
        merges = new Merges(model.get("merges"), vocabulary, continuingPrefix);
        prefersWholeWords = model.get("ignore_merges").flagOr(false);
        fusesUnknowns = model.get("fuse_unk").flagOr(false);
        boolean fallsBack = model.get("byte_fallback").flagOr(false);
        Arrays.setAll(byteTokens, b -> fallsBack ? vocabulary.id("<0x%02X>".formatted(b)) : ABSENT);
        unknown = unknown(model.get("unk_token"));
    }

    private static String affix(Field field) throws IOException {
        return field.isPresent() ? field.text(MAX_AFFIX_LENGTH) : "";
    }

    /** Some files name a token that they lack, which is harmless if they have a token for every byte. */
    private int unknown(Field token) throws IOException {
        if (!token.isPresent()) {
            return ABSENT;
        }
        boolean hasEveryByte = IntStream.range(0, byteTokens.length)
                .allMatch(b ->
                        byteTokens[b] != ABSENT || vocabulary.id(String.valueOf(ByteAlphabet.letter(b))) != ABSENT);
        return hasEveryByte ? vocabulary.id(token.text()) : vocabulary.require(token.text(), token);
    }

    @Override
    public Vocab vocabulary() {
        return vocabulary;
    }

    @Override
    public void encode(String word, IntConsumer ids) {
        for (int id : cache.get(word, this::encode)) {
            ids.accept(id);
        }
    }

    private int[] encode(String word) {
        int whole = prefersWholeWords ? vocabulary.id(word) : ABSENT;
        return whole == ABSENT ? merges.apply(symbols(word)) : new int[] {whole};
    }

    private int[] symbols(String word) {
        IntStream.Builder symbols = IntStream.builder();
        // As in the package, an unknown token waits for the next known character, so fallback bytes overtake it.
        boolean owesUnknown = false;
        for (int start = 0, end; start < word.length(); start = end) {
            end = start + Character.charCount(word.codePointAt(start));
            String token = (start == 0 ? "" : continuingPrefix)
                    + word.substring(start, end)
                    + (end == word.length() ? endingSuffix : "");
            int id = vocabulary.id(token);
            if (id == ABSENT && addBytes(token, symbols)) {
                continue;
            }
            if (owesUnknown && (id != ABSENT || !fusesUnknowns)) {
                symbols.add(unknown);
            }
            if (id != ABSENT) {
                symbols.add(id);
            }
            owesUnknown = id == ABSENT && unknown != ABSENT;
        }
        if (owesUnknown) {
            symbols.add(unknown);
        }
        return symbols.build().toArray();
    }

    /** Adds the token of each byte, unless one of them is absent. */
    private boolean addBytes(String text, IntConsumer symbols) {
        byte[] bytes = text.getBytes(UTF_8);
        for (byte b : bytes) {
            if (byteTokens[Byte.toUnsignedInt(b)] == ABSENT) {
                return false;
            }
        }
        for (byte b : bytes) {
            symbols.accept(byteTokens[Byte.toUnsignedInt(b)]);
        }
        return true;
    }
}
