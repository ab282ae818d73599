package dev.mezzo.models;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.family.Family;
import dev.mezzo.models.internal.family.Labels;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.texts.ScoreActivation;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Tokenizer;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystemException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Gives each text, or each pair of texts, a label, as transformers' sequence classifier of the same family does. A cross-encoder is such a model, and
 * can {@link #rerank} passages. {@code forward} returns logits, [batch, labels].
 */
public final class Classifier extends Pretrained {
    private static final int MAX_LABELS = 100_000;

    /** How the label of a matching pair is usually named. */
    private static final Pattern MATCH = Pattern.compile("(?i)(label_)?1(\\.0)?|true|yes|relevant");

    /** The layers that started at random, and so have the most to learn. */
    final List<Layer> drawn;

    private final Family.SequenceHead head;
    private final List<String> labels;
    private final boolean hasNewLabels;
    private final Problem problem;
    private final @Nullable ScoreActivation activation;
    private final LongAdder truncated = new LongAdder();

    private enum Problem {
        ONE_LABEL,
        ANY_LABELS,
        NUMBER
    }

    /**
     * The likeliest label of a text.
     *
     * @param label one of the classifier's {@linkplain #labels labels}
     * @param probability from 0 to 1
     */
    public record Prediction(String label, double probability) {}

    /**
     * A passage with its score for a query.
     *
     * @param index where it was among the passages
     * @param passage its text
     * @param score higher for a better match
     */
    public record Ranked(int index, String passage, double score) {}

    private Classifier(Loading loading, @Nullable Tokenizer tokenizer, Labels chosen) throws IOException {
        Problem stated = chosen.areDrawn() ? Problem.ONE_LABEL : problem(loading);
        Transformer transformer = loading.bodyUnderHead();
        head = loading.family().classifier(loading.root(), chosen);
        super(loading, tokenizer, transformer);
        drawn = loading.root().drawn();
        labels = chosen.names();
        hasNewLabels = chosen.areDrawn();
        activation = hasNewLabels ? null : new ScoreActivation(loading.folder());
        problem = stated == Problem.ONE_LABEL && labels.size() == 1 ? Problem.ANY_LABELS : stated;
    }

    private static Problem problem(Loading loading) throws IOException {
        return loading.folder()
                .config()
                .choice(
                        "problem_type",
                        "single_label_classification",
                        Map.of(
                                "single_label_classification",
                                Problem.ONE_LABEL,
                                "multi_label_classification",
                                Problem.ANY_LABELS,
                                "regression",
                                Problem.NUMBER));
    }

    /**
     * Loads a model that has learned its labels.
     *
     * @throws IOException naming the file and the field, if the model is damaged, is not supported or has no such head
     */
    public static Classifier load(Path folder, LoadOptions options) throws IOException {
        return assemble(folder, options, Classifier::stored);
    }

    /** Loads it with {@link LoadOptions#DEFAULT}. */
    public static Classifier load(Path folder) throws IOException {
        return load(folder, LoadOptions.DEFAULT);
    }

    /** Loads it with {@link LoadOptions#withDType}. */
    public static Classifier load(Path folder, DType dtype) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withDType(dtype));
    }

    /** Loads it with {@link LoadOptions#withWeights}. */
    public static Classifier load(Path folder, ScaledFormat format) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withWeights(format));
    }

    /** Loads it with {@link LoadOptions#withPolicy}. */
    public static Classifier load(Path folder, Policy policy) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withPolicy(policy));
    }

    /** Tells whether a folder's model has learned labels, without reading its weights. */
    public static boolean isIn(Path folder) throws IOException {
        return Loading.run(folder, LoadOptions.DEFAULT.plan(), Labels::areStored);
    }

    private static Classifier stored(Loading loading, @Nullable Tokenizer tokenizer) throws IOException {
        if (!Labels.areStored(loading)) {
            throw new FileSystemException(
                    loading.folder().path().toString(),
                    null,
                    "has no head that classifies texts; train one with 'mezzo finetune', or with Classifier.forLabels and FineTuning");
        }
        return new Classifier(loading, tokenizer, Labels.stored(loading.folder().config()));
    }

    /**
     * Loads any encoder or decoder, to learn some labels. If the folder has a head with all of them, that is kept. Otherwise a new
     * one is drawn from {@code random}, for the distinct labels in sorted order.
     */
    public static Classifier forLabels(Path folder, Collection<String> labels, Generator random) throws IOException {
        return forLabels(folder, labels, random, LoadOptions.DEFAULT);
    }

    /** As {@link #forLabels(Path, Collection, Generator)}, with options. Narrow weights learn only through {@link Lora}. */
    public static Classifier forLabels(Path folder, Collection<String> labels, Generator random, LoadOptions options)
            throws IOException {
        return assemble(folder, options, withHead(labels, random));
    }

    private static Constructor<Classifier> withHead(Collection<String> labels, Generator random) {
        List<String> names = labels.stream().distinct().sorted().toList();
        if (names.size() < 2 || names.size() > MAX_LABELS) {
            throw new IllegalArgumentException(
                    "forLabels: there are %d distinct labels; pass from 2 to %d".formatted(names.size(), MAX_LABELS));
        }
        return (loading, tokenizer) -> {
            Config config = loading.folder().config();
            if (Labels.areStored(loading)
                    && config.get("id2label").isPresent()
                    && problem(loading) == Problem.ONE_LABEL) {
                Labels stored = Labels.stored(config);
                if (Set.copyOf(stored.names()).containsAll(names)) {
                    return new Classifier(loading, tokenizer, stored);
                }
            }
            return new Classifier(loading, tokenizer, Labels.drawn(names, config, random));
        };
    }

    /** Returns the labels, in the order of the logits. */
    public List<String> labels() {
        return labels;
    }

    /** Returns the likeliest label of one text. */
    public Prediction predict(String text) {
        return predict(Collections.singletonList(text)).getFirst();
    }

    /** Returns the likeliest label of each text, in order. */
    public List<Prediction> predict(List<String> texts) {
        return Stream.of(probabilities(texts)).map(this::likeliest).toList();
    }

    /** Returns the likeliest label of a pair of texts, such as a premise and a hypothesis. */
    public Prediction predict(String first, String second) {
        return predict(Collections.singletonList(first), Collections.singletonList(second))
                .getFirst();
    }

    /** Returns the likeliest label of each first text together with the second at its index. */
    public List<Prediction> predict(List<String> firsts, List<String> seconds) {
        return Stream.of(probabilities(encoder.encodePairs("predict", firsts, seconds, maxLength())))
                .map(this::likeliest)
                .toList();
    }

    private Prediction likeliest(float[] probabilities) {
        int best = 0;
        for (int i = 1; i < probabilities.length; i++) {
            best = probabilities[i] > probabilities[best] ? i : best;
        }
        return new Prediction(labels.get(best), probabilities[best]);
    }

    /**
     * Returns the probability of every label for each text, which is cut to {@link #maxLength} tokens. They add up to 1, unless the model has a single
     * label or lets a text have several.
     *
     * @throws IllegalStateException if the model was trained to predict a number
     */
    public float[][] probabilities(List<String> texts) {
        return probabilities(encoder.encode(texts, UnaryOperator.identity(), maxLength()));
    }

    /** As {@link #probabilities(List)}, for each first text together with the second at its index. The longer of the two is cut first. */
    public float[][] probabilities(List<String> firsts, List<String> seconds) {
        return probabilities(encoder.encodePairs("probabilities", firsts, seconds, maxLength()));
    }

    private float[][] probabilities(Rows rows) {
        if (problem == Problem.NUMBER) {
            throw new IllegalStateException(
                    "problem_type in config.json is 'regression', so the model gives numbers and no labels; get them from forward, or for pairs from scores");
        }
        return fromLogits(rows, logits -> problem == Problem.ONE_LABEL ? logits.softmax(1) : logits.sigmoid());
    }

    private float[][] fromLogits(Rows rows, UnaryOperator<Tensor> function) {
        truncated.add(rows.truncated());
        return eachRow(rows, inputs -> {
            Tensor logits = outputs(inputs).to(DType.F32);
            try (var _ = Autocast.off()) {
                return function.apply(logits);
            }
        });
    }

    /**
     * Returns a score for every label of each pair, as {@code CrossEncoder.predict} of sentence-transformers does. It is the logit after the activation that
     * the folder names. If it names none, that is the sigmoid for a single label, and nothing for several.
     *
     * @throws UncheckedIOException naming the field, if the folder names an activation that Mezzo lacks
     */
    public float[][] scores(List<String> firsts, List<String> seconds) {
        return fromLogits(
                encoder.encodePairs("scores", firsts, seconds, maxLength()),
                activation == null ? UnaryOperator.identity() : activation.forLabels(labels.size()));
    }

    /**
     * Returns the passages in the order of how well they match a query, the best first, and equal ones in their own order. A model with a single label gives its
     * {@link #scores}. One with two gives the probability of the label that is named 1, true, yes or relevant.
     *
     * @throws IllegalStateException if the model has other labels
     */
    public List<Ranked> rerank(String query, List<String> passages) {
        if (labels.size() == 1) {
            return ranked(passages, scores(beside(query, passages), passages), 0);
        }
        List<String> matches = labels.stream().filter(MATCH.asMatchPredicate()).toList();
        if (labels.size() != 2 || matches.size() != 1) {
            throw new IllegalStateException(
                    "rerank: the model has %s; pass the one that means a match as a third argument"
                            .formatted(shownLabels()));
        }
        return rerank(query, passages, matches.getFirst());
    }

    /** As {@link #rerank(String, List)}, by the probability of one of the model's {@link #labels}. */
    public List<Ranked> rerank(String query, List<String> passages, String label) {
        if (label == null || !labels.contains(label)) {
            throw new IllegalArgumentException("rerank: got the label '%s', and the model has %s; pass one of those"
                    .formatted(label, shownLabels()));
        }
        return ranked(passages, probabilities(beside(query, passages), passages), labels.indexOf(label));
    }

    private static List<String> beside(String query, List<String> passages) {
        if (query == null || passages.stream().anyMatch(Objects::isNull)) {
            throw new IllegalArgumentException(
                    "rerank: the query or a passage is null; pass an empty text in its place");
        }
        return Collections.nCopies(passages.size(), query);
    }

    private static List<Ranked> ranked(List<String> passages, float[][] scores, int label) {
        List<String> texts = List.copyOf(passages);
        return IntStream.range(0, scores.length)
                .mapToObj(i -> new Ranked(i, texts.get(i), scores[i][label]))
                .sorted(Comparator.comparingDouble(Ranked::score).reversed())
                .toList();
    }

    private String shownLabels() {
        return "the %d labels %s".formatted(labels.size(), Field.quote(String.join(", ", labels)));
    }

    /** Returns how many tokens of a text are read, the special ones included. */
    public int maxLength() {
        return encoder.maxLength();
    }

    /** Returns how many texts and pairs this model has had to cut so far, on all threads. */
    public long truncated() {
        return truncated.sum();
    }

    boolean picksOneLabel() {
        return problem == Problem.ONE_LABEL;
    }

    @Override
    Tensor outputs(Inputs inputs) {
        return head.apply(body.atTokens(inputs), inputs);
    }

    @Override
    void describe(ObjectNode config) {
        config.putArray("architectures").add(family.name() + "ForSequenceClassification");
        if (activation != null) {
            activation.describe(config);
        }
        if (hasNewLabels) {
            config.remove(List.of(
                    "num_labels", "_num_labels", "sentence_transformers", "sbert_ce_default_activation_function"));
            config.put("problem_type", "single_label_classification");
            ObjectNode byId = config.putObject("id2label");
            ObjectNode byLabel = config.putObject("label2id");
            for (int id = 0; id < labels.size(); id++) {
                byId.put(Integer.toString(id), labels.get(id));
                byLabel.put(labels.get(id), id);
            }
        }
    }
}
