package dev.mezzo.text.internal.model;

import static dev.mezzo.text.internal.model.Vocab.ABSENT;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The token of each byte, for characters that have none. All are absent without byte fallback. */
final class ByteTokens {
    private final int[] ids = new int[256];

    ByteTokens(Vocab vocabulary, boolean fallsBack) {
        Arrays.setAll(ids, b -> fallsBack ? vocabulary.id("<0x%02X>".formatted(b)) : ABSENT);
    }

    boolean has(int unsignedByte) {
        return ids[unsignedByte] != ABSENT;
    }

    /** Returns the token of each byte of a text, or null if one of them is absent. */
    int @Nullable [] spell(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        int[] tokens = new int[bytes.length];
        for (int i = 0; i < bytes.length; i++) {
            tokens[i] = ids[Byte.toUnsignedInt(bytes[i])];
            if (tokens[i] == ABSENT) {
                return null;
            }
        }
        return tokens;
    }
}
