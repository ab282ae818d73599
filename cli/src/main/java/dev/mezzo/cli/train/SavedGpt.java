package dev.mezzo.cli.train;

import dev.mezzo.amp.Autocast;
import dev.mezzo.io.Weights;
import dev.mezzo.models.Sampling;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.models.examples.gpt.Vocabulary;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;

/** Writes with a GPT that {@code train} has saved. */
public final class SavedGpt {
    private SavedGpt() {}

    /** Returns the prompt and so many more characters, under the policy of the autocast scope. */
    public static String continued(Path checkpoint, String prompt, int length, Sampling sampling) throws IOException {
        RunHeader header = RunHeader.read(checkpoint);
        Vocabulary vocabulary = header.vocabulary();
        try (var _ = MemoryScope.open()) {
            Tensor start = vocabulary.encode(prompt.isEmpty() ? opening(vocabulary) : Corpus.normalized(prompt));
            Gpt model = new Gpt(header.recipe().size(vocabulary.size()), Generator.seeded(0));
            try {
                Weights.from(checkpoint).loadInto(model);
                Autocast.current().policy().applyTo(model);
                Tensor tokens = model.generate(start, length, sampling);
                return vocabulary.decode(tokens.slice(0, prompt.isEmpty() ? 1 : 0, tokens.numel()));
            } finally {
                model.free();
            }
        }
    }

    /** The model needs one character to start from. It is not printed. */
    private static String opening(Vocabulary vocabulary) {
        String characters = vocabulary.characters();
        return characters.contains("\n") ? "\n" : Character.toString(characters.codePointAt(0));
    }
}
