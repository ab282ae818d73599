package dev.mezzo.text.internal.words;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.CharacterCodingException;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * SentencePiece's table of replacements. It holds the size of a trie, the trie as a double array of Darts-clone, and
 * then the replacements, each ended by a zero. The trie leads from UTF-8 bytes to the place of a replacement.
 */
final class Precompiled implements Normalizer {
    private static final Pattern GRAPHEME = Pattern.compile("\\X");

    /** The package looks up a grapheme as a whole only if it has no more bytes than this. */
    private static final int MAX_GRAPHEME_BYTES = 5;

    /** The usual table has a tenth as many characters. */
    private static final int MAX_LENGTH = 1 << 22;

    private static final int HAS_LEAF = 1 << 8;
    private static final int IS_LEAF = 1 << 31;

    private final int[] units;
    private final Map<Integer, String> replacements = new HashMap<>();

    Precompiled(Field step, ExpansionLimit expansion) throws IOException {
        Field field = step.get("precompiled_charsmap");
        try {
            ByteBuffer table = ByteBuffer.wrap(Base64.getDecoder().decode(field.text(MAX_LENGTH)))
                    .order(ByteOrder.LITTLE_ENDIAN);
            int size = table.remaining() < Integer.BYTES ? 0 : table.getInt();
            if (size <= 0 || size % Integer.BYTES != 0 || size > table.remaining()) {
                throw damaged(field);
            }
            units = new int[size / Integer.BYTES];
            table.asIntBuffer().get(units);
            readReplacements(table.position(Integer.BYTES + size).slice());
        } catch (IllegalArgumentException | CharacterCodingException e) {
            throw damaged(field);
        }
        if (Arrays.stream(units)
                .anyMatch(unit -> (unit & IS_LEAF) != 0 && !replacements.containsKey(unit & ~IS_LEAF))) {
            throw damaged(field);
        }
        expansion.add(
                step,
                replacements.values().stream().mapToInt(String::length).max().orElse(1));
    }

    private static IOException damaged(Field field) {
        return field.refusal("is not a table of SentencePiece in Base64; copy or download the file again");
    }

    private void readReplacements(ByteBuffer bytes) throws CharacterCodingException {
        for (int start = 0, end = 0; end < bytes.limit(); end++) {
            if (bytes.get(end) == 0) {
                replacements.put(
                        start,
                        UTF_8.newDecoder()
                                .decode(bytes.slice(start, end - start))
                                .toString());
                start = end + 1;
            }
        }
    }

    @Override
    public Segment normalize(Segment segment) {
        Rewriting result = new Rewriting();
        for (Matcher graphemes = GRAPHEME.matcher(segment.text()); graphemes.find(); ) {
            String grapheme = graphemes.group();
            String whole = lookUp(grapheme);
            if (whole != null || grapheme.length() == 1) {
                result.replace(grapheme, whole);
            } else {
                grapheme.codePoints().mapToObj(Character::toString).forEachOrdered(c -> result.replace(c, lookUp(c)));
            }
        }
        return segment.realign(result.text.toString(), Arrays.copyOf(result.changes, result.count));
    }

    /** As in the package, the shortest key that the text starts with replaces all of it. */
    private @Nullable String lookUp(String text) {
        byte[] key = text.getBytes(UTF_8);
        int node = offset(units[0]);
        for (int i = 0; i < key.length && key.length <= MAX_GRAPHEME_BYTES && key[i] != 0; i++) {
            int label = Byte.toUnsignedInt(key[i]);
            int unit = unit(node ^ label);
            if ((unit & (IS_LEAF | 0xFF)) != label) {
                return null;
            }
            node ^= label ^ offset(unit);
            if ((unit & HAS_LEAF) != 0) {
                return replacements.get(unit(node) & ~IS_LEAF);
            }
        }
        return null;
    }

    /** Outside the array, which only a damaged table leads to, nothing matches. */
    private int unit(int index) {
        return index >= 0 && index < units.length ? units[index] : -1;
    }

    private static int offset(int unit) {
        return (unit >>> 10) << ((unit & (1 << 9)) >>> 6);
    }

    /** A new text with its changes, as {@link Segment#realign} takes them. */
    private static final class Rewriting {
        final StringBuilder text = new StringBuilder();
        int[] changes = new int[16];
        int count;

        void replace(String old, @Nullable String replacement) {
            String now = replacement == null ? old : replacement;
            int length = now.codePointCount(0, now.length());
            int growth = length - old.codePointCount(0, old.length());
            text.append(now);
            count += length;
            if (changes.length < count) {
                changes = Arrays.copyOf(changes, 2 * count);
            }
            if (growth > 0) {
                Arrays.fill(changes, count - growth, count, 1);
            } else if (count > 0) {
                changes[count - 1] += growth;
            }
        }
    }
}
