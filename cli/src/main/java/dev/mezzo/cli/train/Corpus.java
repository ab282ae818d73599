package dev.mezzo.cli.train;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.cli.input.TextFile;
import dev.mezzo.models.examples.gpt.Trainer;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.text.Normalizer;
import java.util.HexFormat;
import java.util.zip.GZIPInputStream;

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

    /** Each character is a token, so an accent or a line ending must be spelled in one way, whichever system wrote it. */
    static String normalized(String text) {
        return Normalizer.normalize(TextFile.withUnixLineEndings(text), Normalizer.Form.NFC);
    }

    String sha256() {
        try {
            return HexFormat.of()
                    .formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(StandardCharsets.UTF_8)));
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("every JVM has SHA-256", e);
        }
    }

    /** Returns the manual and sources of release 0.1.0. They never change, since a checkpoint resumes only on its text. */
    static String builtIn() throws IOException {
        try (InputStream in = new GZIPInputStream(Corpus.class.getResourceAsStream("built-in.txt.gz"))) {
            return new String(in.readAllBytes(), UTF_8);
        }
    }
}
