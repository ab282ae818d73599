package dev.mezzo.text.internal.decode;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.Collections;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/**
 * Reads a run of tokens like {@code <0xE2>} as UTF-8. One bad byte turns the whole run into U+FFFD, so nothing of it is
 * certain until it ends.
 */
final class ByteFallback implements DecodeStep {
    private static final Pattern BYTE_TOKEN = Pattern.compile("<0x\\p{XDigit}{2}>");

    private final ByteArrayOutputStream run = new ByteArrayOutputStream();

    @Override
    public void add(String token, Consumer<String> next) {
        if (token.startsWith("<") && BYTE_TOKEN.matcher(token).matches()) {
            run.write(Integer.parseInt(token, 3, 5, 16));
        } else {
            finish(next);
            next.accept(token);
        }
    }

    @Override
    public void finish(Consumer<String> next) {
        if (run.size() == 0) {
            return;
        }
        try {
            next.accept(UTF_8.newDecoder()
                    .decode(ByteBuffer.wrap(run.toByteArray()))
                    .toString());
        } catch (CharacterCodingException e) {
            Collections.nCopies(run.size(), "\uFFFD").forEach(next);
        }
        run.reset();
    }
}
