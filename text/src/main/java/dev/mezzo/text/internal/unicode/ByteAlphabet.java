package dev.mezzo.text.internal.unicode;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

/** GPT-2's spelling of each byte as a visible letter: its Latin-1 character if that is visible, else one from U+0100 on. */
public final class ByteAlphabet {
    private static final char[] LETTERS = new char[256];
    private static final int[] BYTES = new int[512];

    static {
        Arrays.fill(BYTES, -1);
        char spare = 0x100;
        for (int b = 0; b < LETTERS.length; b++) {
            boolean visible = (b > ' ' && b < 0x7F) || (b > 0xA0 && b != 0xAD);
            LETTERS[b] = visible ? (char) b : spare++;
            BYTES[LETTERS[b]] = b;
        }
    }

    private ByteAlphabet() {}

    public static char letter(int unsignedByte) {
        return LETTERS[unsignedByte];
    }

    /** Spells the UTF-8 bytes of a text. */
    public static String spell(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        char[] letters = new char[bytes.length];
        for (int i = 0; i < bytes.length; i++) {
            letters[i] = LETTERS[Byte.toUnsignedInt(bytes[i])];
        }
        return new String(letters);
    }

    /** The bytes that a token spells. An added token with a character outside the alphabet stands for itself. */
    public static byte[] bytes(String token) {
        byte[] bytes = new byte[token.length()];
        for (int i = 0; i < bytes.length; i++) {
            char letter = token.charAt(i);
            if (letter >= BYTES.length || BYTES[letter] < 0) {
                return token.getBytes(UTF_8);
            }
            bytes[i] = (byte) BYTES[letter];
        }
        return bytes;
    }
}
