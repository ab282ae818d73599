package dev.mezzo.models;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.family.Family;
import dev.mezzo.models.internal.family.Labels;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.texts.TokenWindows;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Finds entities, such as people and places, as spans of a text. {@code forward} returns each token's logits, [batch, length, labels], as transformers'
 * token classifier of the same family does.
 */
public final class TokenClassifier extends Pretrained {
    private final Family.SequenceHead head;
    private final List<String> labels;

    /** How a word of several tokens is labelled, as {@code aggregation_strategy} says in transformers' pipeline. */
    public enum Aggregation {
        /** Each token keeps its own label, so an entity may start or end inside a word. */
        SIMPLE,
        /** By its first token, which is all that many models have been trained on. */
        FIRST,
        /** By the mean of its tokens' probabilities. */
        AVERAGE,
        /** By the token with the highest probability. */
        MAX
    }

    /**
     * A span of a text, without the spaces around it.
     *
     * @param label its kind, such as "PER", without the "B-" or "I-" of the model's label
     * @param text what {@code substring(start, end)} gives
     * @param start the index of its first character
     * @param end the index after its last
     * @param probability the mean of those of its tokens or words
     */
    public record Entity(String label, String text, int start, int end, double probability) {}

    private TokenClassifier(Loading loading, @Nullable Tokenizer tokenizer) throws IOException {
        if (!Labels.areStoredForTokens(loading)) {
            throw new FileSystemException(
                    loading.folder().path().toString(),
                    null,
                    "has no head that labels tokens; pass a model whose class in config.json ends in ForTokenClassification");
        }
        Labels stored = Labels.stored(loading.folder().config());
        Transformer transformer = loading.bodyUnderHead();
        head = loading.family().tokenClassifier(loading.root(), stored);
        super(loading, tokenizer, transformer);
        labels = stored.names();
    }

    /**
     * Loads a model that labels tokens.
     *
     * @throws IOException naming the file and the field, if the model is damaged, is not supported or has no such head
     */
    public static TokenClassifier load(Path folder, LoadOptions options) throws IOException {
        return assemble(folder, options, TokenClassifier::new);
    }

    /** Loads it with {@link LoadOptions#DEFAULT}. */
    public static TokenClassifier load(Path folder) throws IOException {
        return load(folder, LoadOptions.DEFAULT);
    }

    /** Tells whether a folder's model labels tokens, without reading its weights. */
    public static boolean isIn(Path folder) throws IOException {
        return Loading.run(folder, LoadOptions.DEFAULT.plan(), Labels::areStoredForTokens);
    }

    /** Returns the labels, such as "B-PER" and "O", in the order of the logits. */
    public List<String> labels() {
        return labels;
    }

    /** Returns the entities of one text in their order, by {@link Aggregation#SIMPLE}. */
    public List<Entity> entities(String text) {
        return entities(Collections.singletonList(text)).getFirst();
    }

    /** Returns the entities of each text, by {@link Aggregation#SIMPLE}. */
    public List<List<Entity>> entities(List<String> texts) {
        return entities(texts, Aggregation.SIMPLE);
    }

    /**
     * Returns the entities of each text. Neighbours of one kind are joined unless the second is labelled "B-", and what is labelled "O" is left out. No text
     * is cut: one that is too long for the model is read in windows that overlap.
     */
    public List<List<Entity>> entities(List<String> texts, Aggregation aggregation) {
        Objects.requireNonNull(aggregation, "entities: the aggregation is null; pass one such as Aggregation.SIMPLE");
        List<TokenWindows> windows = windows("entities", texts);
        List<float[][]> probabilities = probabilitiesOf(windows);
        EntityGrouping grouping = new EntityGrouping(encoder, labels, aggregation);
        return IntStream.range(0, windows.size())
                .mapToObj(i -> grouping.entities(windows.get(i), probabilities.get(i)))
                .toList();
    }

    /** Returns for each text the probability of every label, [tokens, labels], without the special tokens around the text. */
    public List<float[][]> probabilities(List<String> texts) {
        return probabilitiesOf(windows("probabilities", texts));
    }

    private List<TokenWindows> windows(String operation, List<String> texts) {
        if (texts.stream().anyMatch(Objects::isNull)) {
            throw new IllegalArgumentException(
                    "%s: a text is null; leave it out, or pass an empty one".formatted(operation));
        }
        return texts.stream().map(text -> new TokenWindows(encoder, text)).toList();
    }

    private List<float[][]> probabilitiesOf(List<TokenWindows> texts) {
        Rows rows =
                new Rows(texts.stream().flatMap(text -> text.rows().stream()).toList(), 0);
        Iterator<float[]> results = List.of(eachRow(rows, inputs -> {
                    Tensor logits = head.apply(body.atTokens(inputs), inputs).to(DType.F32);
                    try (var _ = Autocast.off()) {
                        return logits.softmax(2);
                    }
                }))
                .iterator();
        return texts.stream().map(text -> text.byToken(results, labels.size())).toList();
    }

    @Override
    Tensor outputs(Inputs inputs) {
        return head.apply(body.atAllPlaces(inputs), inputs);
    }

    @Override
    void describe(ObjectNode config) {
        config.putArray("architectures").add(family.name() + "ForTokenClassification");
    }
}
