package dev.mezzo.cli.pretrained;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Embedder;
import dev.mezzo.models.LoadOptions;
import dev.mezzo.models.Pretrained;
import dev.mezzo.models.Sampling;
import dev.mezzo.models.TokenClassifier;
import dev.mezzo.nn.Calibration;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * A model at the work that it is tuned for.
 *
 * @param outputs what the search compares, for some texts
 * @param work does what the model's command would for some texts, and counts it in {@code unit}
 */
public record Workload(
        Pretrained model, Function<List<String>, Tensor> outputs, ToIntFunction<List<String>> work, String unit) {
    private static final int TOKENS_TO_TIME = 32;

    /** The command that will run the model. The layers' paths differ between them. */
    public enum Use {
        EMBED,
        PREDICT,
        GENERATE;

        public static final String HELP =
                "The command that will run the model. Default: the one that suits its folder.";

        public static Use of(Path folder) throws IOException {
            if (Classifier.isIn(folder) || TokenClassifier.isIn(folder)) {
                return PREDICT;
            }
            return Decoder.isIn(folder) && !Files.exists(folder.resolve("modules.json")) ? GENERATE : EMBED;
        }
    }

    /** Loads a model. A decoder reads only the {@code longest} first tokens of a text, which bounds the logits that the search holds */
    public static Workload load(Use use, Path folder, LoadOptions options, int longest) throws IOException {
        return switch (use) {
            case EMBED -> {
                Embedder embedder = Embedder.load(folder, options);
                yield ofRows(embedder, embedder::embed);
            }
            case PREDICT -> {
                if (TokenClassifier.isIn(folder)) {
                    yield ofTokens(TokenClassifier.load(folder, options));
                }
                Classifier classifier = Classifier.load(folder, options);
                yield ofRows(classifier, classifier::probabilities);
            }
            case GENERATE -> ofDecoder(Decoder.load(folder, options), longest);
        };
    }

    private static Workload ofRows(Pretrained model, Function<List<String>, float[][]> rows) {
        return new Workload(model, texts -> matrix(rows.apply(texts)), texts -> rows.apply(texts).length, "texts/s");
    }

    private static Workload ofTokens(TokenClassifier model) {
        return new Workload(
                model,
                texts -> matrix(
                        model.probabilities(texts).stream().flatMap(Stream::of).toArray(float[][]::new)),
                texts -> model.entities(texts).size(),
                "texts/s");
    }

    static Tensor matrix(float[][] rows) {
        return Tensor.stack(Stream.of(rows).map(Tensor::of).toList(), 0);
    }

    private static Workload ofDecoder(Decoder decoder, int longest) {
        BiFunction<String, Integer, long[]> ids =
                (text, most) -> LongStream.of(decoder.tokenizer().encode(text))
                        .limit(Math.min(most, decoder.positions()))
                        .toArray();
        return new Workload(
                decoder,
                texts -> Tensor.cat(
                        texts.stream()
                                .map(text -> decoder.forward(Tensor.of(ids.apply(text, longest))
                                                .unsqueeze(0))
                                        .select(0, 0))
                                .toList(),
                        0),
                texts -> decoder.generate(
                                ids.apply(texts.getFirst(), 1),
                                TOKENS_TO_TIME,
                                Sampling.GREEDY.withStopTokens(),
                                _ -> {})
                        .length,
                "tokens/s");
    }

    /** Returns this workload, with its model's weights narrowed and its work done as a policy says. */
    public Workload tuned(Policy policy, Calibration calibration) {
        policy.applyTo(model, calibration);
        return new Workload(
                model,
                outputs,
                texts -> {
                    try (var _ = Autocast.to(policy)) {
                        return work.applyAsInt(texts);
                    }
                },
                unit);
    }

    /** Returns the units of work per second, at one try. */
    double rate(List<String> texts) {
        long start = System.nanoTime();
        return work.applyAsInt(texts) * 1e9 / (double) Math.max(System.nanoTime() - start, 1);
    }
}
