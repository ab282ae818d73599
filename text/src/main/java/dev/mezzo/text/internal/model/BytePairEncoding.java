package dev.mezzo.text.internal.model;

import static dev.mezzo.text.internal.model.Vocab.ABSENT;

import dev.mezzo.text.internal.unicode.ByteAlphabet;
import dev.mezzo.text.internal.unicode.Characters;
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

    private final ByteTokens byteTokens;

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
        byteTokens = new ByteTokens(vocabulary, model.get("byte_fallback").flagOr(false));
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
        boolean hasEveryByte = IntStream.range(0, 256)
                .allMatch(b -> byteTokens.has(b) || vocabulary.id(String.valueOf(ByteAlphabet.letter(b))) != ABSENT);
        return hasEveryByte ? vocabulary.id(token.text()) : vocabulary.require(token.text(), token);
    }

    @Override
    public Vocab vocabulary() {
        return vocabulary;
    }

    @Override
    public int[] encode(String word) {
        return cache.get(word, this::encodeAnew);
    }

    private int[] encodeAnew(String word) {
        int whole = prefersWholeWords ? vocabulary.id(word) : ABSENT;
        if (whole != ABSENT) {
            return new int[] {whole, 0, word.length()};
        }
        IntStream.Builder ids = IntStream.builder();
        IntStream.Builder lengths = IntStream.builder();
        addSymbols(word, ids, lengths);
        int[] symbols = ids.build().toArray();
        merges.apply(symbols);
        return located(word, symbols, lengths.build().toArray());
    }

    /** Lays the symbols end to end over the bytes of the word. One that has part of a character stands for all of it. */
    private static int[] located(String word, int[] symbols, int[] byteLengths) {
        int[] tokens = new int[3 * symbols.length];
        int count = 0;
        int start = 0;
        int end = 0;
        int spareBytes = 0;
        for (int i = 0; i < symbols.length; i++) {
            if (symbols[i] != ABSENT) {
                tokens[count] = symbols[i];
                tokens[count + 1] = spareBytes > 0 || end == word.length() ? start : end;
                count += 3;
            }
            spareBytes -= byteLengths[i];
            while (spareBytes < 0 && end < word.length()) {
                int c = word.codePointAt(end);
                start = end;
                end += Character.charCount(c);
                spareBytes += Characters.utf8Length(c);
            }
            tokens[count - 1] = end;
        }
        return Arrays.copyOf(tokens, count);
    }

    /** Passes on the id of each symbol, and its length in bytes. */
    private void addSymbols(String word, IntConsumer ids, IntConsumer lengths) {
        // As in the package, an unknown token waits for the next known character, so fallback bytes overtake it.
        int unknownBytes = 0;
        for (int start = 0, end; start < word.length(); start = end) {
            int c = word.codePointAt(start);
            end = start + Character.charCount(c);
            String token = (start == 0 ? "" : continuingPrefix)
                    + word.substring(start, end)
                    + (end == word.length() ? endingSuffix : "");
            int id = vocabulary.id(token);
            int[] bytes = id == ABSENT ? byteTokens.spell(token) : null;
            if (bytes != null) {
                for (int b : bytes) {
                    ids.accept(b);
                    lengths.accept(1);
                }
                continue;
            }
            if (unknownBytes > 0 && (id != ABSENT || !fusesUnknowns)) {
                ids.accept(unknown);
                lengths.accept(unknownBytes);
                unknownBytes = 0;
            }
            if (id != ABSENT) {
                ids.accept(id);
                lengths.accept(Characters.utf8Length(c));
            } else if (unknown != ABSENT) {
                unknownBytes += Characters.utf8Length(c);
            }
        }
        if (unknownBytes > 0) {
            ids.accept(unknown);
            lengths.accept(unknownBytes);
        }
    }
}
