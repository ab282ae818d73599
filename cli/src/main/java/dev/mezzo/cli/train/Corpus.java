package dev.mezzo.cli.train;

import dev.mezzo.models.examples.gpt.Trainer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/** A text to learn from, and what messages call it. */
record Corpus(String name, String text) {
    void requireLongEnough(int context) {
        long length = text.codePointCount(0, text.length());
        if (length < Trainer.shortestText(context)) {
            throw new IllegalArgumentException(
                    "%s has %d characters, and a context of %d needs %d; pass a longer text or lower --context"
                            .formatted(name, length, context, Trainer.shortestText(context)));
        }
    }

    String sha256() {
        try {
            return HexFormat.of()
                    .formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(StandardCharsets.UTF_8)));
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("every JVM has SHA-256", e);
        }
    }
}
