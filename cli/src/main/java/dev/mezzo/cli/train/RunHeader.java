package dev.mezzo.cli.train;

import dev.mezzo.amp.Policy;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.models.Savings;
import dev.mezzo.models.examples.gpt.Vocabulary;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;

/** The metadata of a checkpoint of {@code train}: enough to build its model again, and to know its text. */
record RunHeader(GptRecipe recipe, Savings savings, Policy policy, Vocabulary vocabulary, String textSha256, int step) {
    static final String TEXT = "text-sha256";

    static RunHeader read(Path file) throws IOException {
        Map<String, String> metadata = Checkpoint.metadata(file);
        UnaryOperator<String> entry = key -> {
            String value = metadata.get(key);
            if (value == null || value.isEmpty()) {
                throw new IllegalArgumentException("its metadata lacks '%s'".formatted(key));
            }
            return value;
        };
        try {
            int step = Integer.parseInt(entry.apply("step"));
            Flags.requireWithin("its step", step, 0, TrainingOptions.MAX_STEPS);
            return new RunHeader(
                    GptRecipe.parse(entry),
                    savings(metadata),
                    Optional.ofNullable(metadata.get("policy"))
                            .map(Policy::parse)
                            .orElse(Policy.standard()),
                    new Vocabulary(entry.apply("vocabulary")),
                    entry.apply(TEXT),
                    step);
        } catch (IllegalArgumentException e) {
            throw new IOException(
                    "%s is no checkpoint of the GPT (%s); pass one from 'mezzo train --save'"
                            .formatted(file, e.getMessage()),
                    e);
        }
    }

    /** A run that saves no memory has none of these entries. */
    private static Savings savings(Map<String, String> metadata) {
        return new Savings(
                "e4m3".equals(metadata.get("activations")),
                "8".equals(metadata.get("optimizer-bits")) ? 8 : 32,
                Boolean.parseBoolean(metadata.get("recompute")));
    }

    Map<String, String> metadata() {
        Map<String, String> metadata = new HashMap<>(recipe.settings());
        metadata.put("vocabulary", vocabulary.characters());
        metadata.put(TEXT, textSha256);
        metadata.put("step", String.valueOf(step));
        if (!savings.equals(Savings.NONE)) {
            metadata.putAll(savings.settings());
            metadata.put("recompute", String.valueOf(savings.recompute()));
        }
        if (!policy.equals(Policy.standard())) {
            metadata.put("policy", policy.toText());
        }
        return metadata;
    }
}
