package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Flags;
import dev.mezzo.models.Sampling;
import dev.mezzo.text.Tokenizer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags with which generate and chat choose tokens. */
final class SamplingOptions {
    private static final int MAX_LENGTH = 1_000_000;
    private static final int MAX_TEMPERATURE = 100;
    private static final String FOLDERS = ". Default: the folder's, or ";

    @Option(
            names = "--length",
            paramLabel = "N",
            description = "Tokens to add at most, or characters with a checkpoint, up to " + MAX_LENGTH + Flags.DEFAULT)
    int length = 500;

    @Option(
            names = "--temperature",
            paramLabel = "X",
            description = "From 0, always the likeliest token, to " + MAX_TEMPERATURE + FOLDERS + "1.")
    @Nullable
    Double temperature;

    @Option(
            names = "--top-k",
            paramLabel = "N",
            description = "Draws from the N likeliest tokens" + FOLDERS + "0, all.")
    @Nullable
    Integer topK;

    @Option(
            names = "--top-p",
            paramLabel = "P",
            description = "Draws from the likeliest tokens whose probabilities reach P" + FOLDERS + "1, all.")
    @Nullable
    Double topP;

    @Option(
            names = "--min-p",
            paramLabel = "P",
            description = "Draws from the tokens with at least P times the top probability" + FOLDERS + "0, all.")
    @Nullable
    Double minP;

    @Option(
            names = "--repetition-penalty",
            paramLabel = "X",
            description = "Above 1, makes tokens that have occurred less likely" + FOLDERS + "1, none.")
    @Nullable
    Double repetitionPenalty;

    @Option(
            names = "--presence-penalty",
            paramLabel = "X",
            description = "From -2 to 2, subtracted from the logit of each token that has been written" + Flags.DEFAULT)
    double presencePenalty;

    @Option(
            names = "--frequency-penalty",
            paramLabel = "X",
            description = "The same, once for each time that it has been written" + Flags.DEFAULT)
    double frequencyPenalty;

    @Option(
            names = "--stop",
            paramLabel = "TOKEN",
            description = "Ends at this token too, beside the model's own. May be repeated.")
    List<String> stops = new ArrayList<>();

    @Option(
            names = "--stop-string",
            paramLabel = "TEXT",
            description = "Ends before this text, whatever its tokens. May be repeated.")
    List<String> stopStrings = new ArrayList<>();

    @Option(names = "--seed", paramLabel = "N", description = "The same seed gives the same text" + Flags.DEFAULT)
    long seed;

    /** Sets only what the flags give, so that the folder decides the rest. */
    Sampling sampling() {
        Flags.requireWithin("--length", length, 1, MAX_LENGTH);
        Flags.requireWithin("--presence-penalty", presencePenalty, -2, 2);
        Flags.requireWithin("--frequency-penalty", frequencyPenalty, -2, 2);
        Sampling sampling =
                Sampling.seeded(seed).withPresencePenalty(presencePenalty).withFrequencyPenalty(frequencyPenalty);
        if (stopStrings.contains("")) {
            throw new IllegalArgumentException("--stop-string cannot be empty; leave it out");
        } else if (!stopStrings.isEmpty()) {
            sampling = sampling.withStopStrings(stopStrings.toArray(String[]::new));
        }
        if (temperature != null) {
            Flags.requireWithin("--temperature", temperature, 0, MAX_TEMPERATURE);
            sampling = sampling.withTemperature(temperature);
        }
        if (topK != null) {
            Flags.requireWithin("--top-k", topK, 0, Integer.MAX_VALUE);
            sampling = sampling.withTopK(topK);
        }
        if (topP != null) {
            Flags.requireWithin("--top-p", topP, 0, 1);
            sampling = sampling.withTopP(topP);
        }
        if (minP != null) {
            Flags.requireWithin("--min-p", minP, 0, 1);
            sampling = sampling.withMinP(minP);
        }
        if (repetitionPenalty != null) {
            Flags.requireWithin("--repetition-penalty", repetitionPenalty, 1, 1000);
            sampling = sampling.withRepetitionPenalty(repetitionPenalty);
        }
        return sampling;
    }

    /** Adds the tokens of --stop to those at which the model ends. */
    Sampling stoppingAt(Sampling sampling, long[] endTokens, Tokenizer tokenizer) {
        return sampling.withStopTokens(LongStream.concat(
                        LongStream.of(endTokens), stops.stream().mapToLong(stop -> token(tokenizer, stop)))
                .toArray());
    }

    private static long token(Tokenizer tokenizer, String stop) {
        long[] ids = tokenizer.id(stop).stream().toArray();
        ids = ids.length == 1 ? ids : tokenizer.encodeWithoutSpecialTokens(stop);
        if (ids.length != 1) {
            throw new IllegalArgumentException(
                    "--stop '%s' is %d tokens for this model; pass a single one, as tokenizer.json spells it, or use --stop-string"
                            .formatted(stop, ids.length));
        }
        return ids[0];
    }
}
