package dev.mezzo.text.internal.decode;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.text.internal.unicode.ByteAlphabet;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharsetDecoder;
import java.nio.charset.CodingErrorAction;
import java.util.function.Consumer;

/** The ByteLevel decoder: reads the bytes that tokens spell as UTF-8, and holds back those of an unfinished character. */
final class ByteLevelDecoder implements DecodeStep {
    private static final byte SURROGATE_LEAD = (byte) 0xED;
    private static final byte NEVER_VALID = (byte) 0xFF;

    private final CharsetDecoder decoder = UTF_8.newDecoder().onMalformedInput(CodingErrorAction.REPLACE);
    private ByteBuffer held = ByteBuffer.allocate(0);

    @Override
    public void add(String token, Consumer<String> next) {
        byte[] bytes = ByteAlphabet.bytes(token);
        held = ByteBuffer.allocate(held.remaining() + bytes.length)
                .put(held)
                .put(bytes)
                .flip();
        // Java gives one U+FFFD for the three bytes of a surrogate, and the package one for each.
        for (int i = 1; i < held.limit(); i++) {
            if (held.get(i - 1) == SURROGATE_LEAD && (held.get(i) & 0xE0) == 0xA0) {
                held.put(i, NEVER_VALID);
            }
        }
        decode(false, next);
    }

    @Override
    public void finish(Consumer<String> next) {
        decode(true, next);
    }

    private void decode(boolean isLast, Consumer<String> next) {
        CharBuffer text = CharBuffer.allocate(held.remaining());
        decoder.decode(held, text, isLast);
        next.accept(text.flip().toString());
    }
}
