package dev.mezzo.models.internal.texts;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** What sentence-transformers' CrossEncoder applies to a classifier's logits, as the model's folder names it. */
public final class ScoreActivation {
    private static final String FIELD = "activation_fn";
    private static final String SECTION = "sentence_transformers";

    private final Field stated;
    private final Field prompt;

    /** Each generation of the library has its own place for the name. */
    public ScoreActivation(ModelFolder folder) throws IOException {
        Config settings = folder.optional(SentenceModules.SETTINGS);
        prompt = settings.get("default_prompt_name");
        stated = Stream.of(settings.get(FIELD), folder.config().get(SECTION).get(FIELD))
                .filter(Field::isPresent)
                .findFirst()
                .orElse(folder.config().get("sbert_ce_default_activation_function"));
    }

    /** What Mezzo lacks is refused only here, since it bars nothing but scores. */
    public UnaryOperator<Tensor> forLabels(int count) {
        try {
            if (prompt.isPresent()) {
                throw prompt.refusal("a prompt for pairs is not supported; remove it, and put it before each query");
            }
            if (!stated.isPresent()) {
                return count == 1 ? Tensor::sigmoid : UnaryOperator.identity();
            }
            return SentenceModules.activation(stated, stated.text());
        } catch (IOException e) {
            throw new UncheckedIOException(e.getMessage(), e);
        }
    }

    /** Names the function in a config that is to be saved, since a classifier's folder gets no other file for it. */
    public void describe(ObjectNode config) {
        if (stated.isPresent()) {
            ObjectNode section =
                    config.get(SECTION) instanceof ObjectNode present ? present : config.putObject(SECTION);
            section.set(FIELD, stated.copy());
        }
    }
}
