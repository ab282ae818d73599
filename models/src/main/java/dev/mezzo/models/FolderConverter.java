package dev.mezzo.models;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.Rounding;
import dev.mezzo.io.Output;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.WeightPlan;
import dev.mezzo.models.internal.saving.FolderNarrowing;
import dev.mezzo.tensor.ScaledFormat;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;

/**
 * Copies a model's folder, with its large matrices in 8 or 4 bits. Unlike loading and saving, that keeps every head and every
 * name as it is stored. Without calibration, the copy loads with the same bits as {@link LoadOptions#withWeights} gives. An immutable value.
 *
 * {@snippet :
 * FolderConverter.to(ScaledFormat.INT8).convert(Hub.find("Qwen/Qwen3-0.6B"), Output.to(Path.of("small")));
 * }
 */
public final class FolderConverter {
    private final ScaledFormat format;
    private final Rounding rounding;
    private final Predicate<String> kept;
    private final List<String> samples;

    private FolderConverter(ScaledFormat format, Rounding rounding, Predicate<String> kept, List<String> samples) {
        if (!samples.isEmpty() && !Rounding.NEAREST_EVEN.equals(rounding)) {
            throw new IllegalArgumentException(
                    "FolderConverter: calibration chooses the codes itself; leave the rounding at nearest-even");
        }
        this.samples = List.copyOf(samples);
        this.format = Objects.requireNonNull(format, "FolderConverter: the format is null");
        this.rounding = Objects.requireNonNull(rounding, "FolderConverter: the rounding is null");
        this.kept = kept;
    }

    /** Narrows to a format, and rounds to nearest. */
    public static FolderConverter to(ScaledFormat format) {
        return new FolderConverter(format, Rounding.NEAREST_EVEN, _ -> false, List.of());
    }

    /** Rounds the codes in another way. */
    public FolderConverter withRounding(Rounding rounding) {
        return new FolderConverter(format, rounding, kept, samples);
    }

    /** Chooses the codes by GPTQ, to suit texts like those that the model will get. It then holds the wide model in memory. */
    public FolderConverter calibratedOn(List<String> texts) {
        if (texts.isEmpty()) {
            throw new IllegalArgumentException(
                    "calibratedOn: there are no texts; pass some like those that the model will get");
        }
        return new FolderConverter(format, rounding, kept, texts);
    }

    /** Also leaves as they are the tensors whose stored names, such as "model.embed_tokens.weight", are chosen. */
    public FolderConverter keeping(Predicate<String> names) {
        return new FolderConverter(format, rounding, kept.or(names), samples);
    }

    /**
     * Writes the copy, whole or not at all, and returns how many of its matrices are scaled.
     *
     * @throws IOException if the model is damaged or not supported, or the target is the source or lies inside it
     */
    public int convert(Path source, Output target) throws IOException {
        Output output = target.withInputs(source).checkFolder();
        return Loading.run(
                source,
                new WeightPlan(null, format, Policy.standard(), rounding, kept),
                loading -> FolderNarrowing.write(loading, output, samples));
    }
}
