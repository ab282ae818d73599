package dev.mezzo.text.internal.model;

import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.Arrays;

/** BERT's model: takes the longest token that fits, again and again. If none does, the whole word is unknown. */
final class WordPiece implements SubwordModel {
    /** Each position tries every length up to the longest token's. */
    private static final int MAX_TOKEN_LENGTH = 256;

    private final Vocab vocabulary;
    private final String continuingPrefix;
    private final int unknown;
    private final int maxWordLength;
    private final int longestToken;

    WordPiece(Field model) throws IOException {
        vocabulary = new Vocab(model.get("vocab"));
        continuingPrefix = model.get("continuing_subword_prefix").text(MAX_AFFIX_LENGTH);
        unknown = vocabulary.require(model.get("unk_token").text(), model.get("unk_token"));
        maxWordLength = model.get("max_input_chars_per_word").integer(Integer.MAX_VALUE);
        longestToken = vocabulary.longestToken();
        if (Math.min(longestToken, maxWordLength) > MAX_TOKEN_LENGTH) {
            throw model.get("vocab")
                    .refusal("has a token of %d characters, and the limit is %d"
                            .formatted(longestToken, MAX_TOKEN_LENGTH));
        }
    }

    @Override
    public Vocab vocabulary() {
        return vocabulary;
    }

    @Override
    public int[] encode(String word) {
        if (word.codePointCount(0, word.length()) > maxWordLength) {
            return new int[] {unknown, 0, word.length()};
        }
        int[] found = new int[3 * word.length()];
        int count = 0;
        for (int start = 0; start < word.length(); count += 3) {
            String prefix = start == 0 ? "" : continuingPrefix;
            int end = start + Math.min(longestToken, word.length() - start);
            while ((found[count] = vocabulary.id(prefix + word.substring(start, end))) == Vocab.ABSENT) {
                if (--end <= start) {
                    return new int[] {unknown, 0, word.length()};
                }
            }
            found[count + 1] = start;
            found[count + 2] = end;
            start = end;
        }
        return Arrays.copyOf(found, count);
    }
}
