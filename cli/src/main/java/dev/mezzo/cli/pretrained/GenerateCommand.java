package dev.mezzo.cli.pretrained;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.train.SavedGpt;
import dev.mezzo.core.DType;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Sampling;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(
        name = "generate",
        description =
                "Continues a prompt with a pretrained decoder, or with a checkpoint from train in place of MODEL.",
        sortOptions = false)
public final class GenerateCommand implements Callable<Integer> {
    private static final int MAX_LENGTH = 1_000_000;
    private static final int MAX_TEMPERATURE = 100;
    private static final String FOLDERS = ". Default: the folder's, or ";

    @Spec
    CommandSpec spec;

    @Mixin
    ModelOptions model;

    @Option(names = "--prompt", paramLabel = "TEXT", description = "What to continue. Default: nothing.")
    String prompt = "";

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
            names = "--stop",
            paramLabel = "TOKEN",
            description = "Ends at this token too, beside the model's own. May be repeated.")
    List<String> stops = new ArrayList<>();

    @Option(names = "--seed", paramLabel = "N", description = "The same seed gives the same text" + Flags.DEFAULT)
    long seed;

    @Override
    public Integer call() throws IOException {
        model.apply();
        Flags.requireWithin("--length", length, 1, MAX_LENGTH);
        Sampling sampling = sampling();
        Path found = model.folder();
        if (Files.isDirectory(found)) {
            writeWithDecoder(found, sampling);
        } else {
            writeWithCheckpoint(found, sampling);
        }
        return 0;
    }

    /** Sets only what the flags give, so that the folder decides the rest. */
    private Sampling sampling() {
        Sampling sampling = Sampling.seeded(seed);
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

    private void writeWithCheckpoint(Path checkpoint, Sampling sampling) throws IOException {
        if (model.weights != null) {
            throw new IllegalArgumentException(
                    "--weights is for a model's folder, and %s is a file; leave it out".formatted(checkpoint));
        } else if (!stops.isEmpty()) {
            throw new IllegalArgumentException(
                    "--stop is for a model's folder, and %s is a file; leave it out".formatted(checkpoint));
        }
        Policy policy = model.loadOptions().policy();
        try (var _ = Autocast.to(policy.precision().orElse(DType.F32), policy)) {
            print(SavedGpt.continued(checkpoint, prompt, length, sampling) + System.lineSeparator());
        }
    }

    private void writeWithDecoder(Path folder, Sampling chosen) throws IOException {
        Decoder decoder = Decoder.load(folder, model.loadOptions());
        try {
            Tokenizer tokenizer = decoder.tokenizer();
            long[] stopTokens = LongStream.concat(
                            LongStream.of(decoder.endTokens()),
                            stops.stream().mapToLong(stop -> token(tokenizer, stop)))
                    .toArray();
            Sampling sampling = chosen.withStopTokens(stopTokens);
            // A prompt that is too long is refused before it is printed.
            decoder.generate(prompt, 0, sampling);
            print(prompt);
            long start = System.nanoTime();
            Decoder.Completion completion = decoder.generate(prompt, length, sampling, this::print);
            double speed = completion.tokens() * 1e9 / (double) (System.nanoTime() - start);
            print(System.lineSeparator());
            String ending = completion.stopped() || completion.tokens() == length
                    ? ""
                    : "; the model's %d positions are full".formatted(decoder.positions());
            Terminal.of(spec).note("%d tokens  %.1f tokens/s%s", completion.tokens(), speed, ending);
        } finally {
            decoder.free();
        }
    }

    private void print(String text) {
        Terminal.of(spec).generated(text);
    }

    private static long token(Tokenizer tokenizer, String stop) {
        long[] ids = tokenizer.id(stop).stream().toArray();
        ids = ids.length == 1 ? ids : tokenizer.encodeWithoutSpecialTokens(stop);
        if (ids.length != 1) {
            throw new IllegalArgumentException(
                    "--stop '%s' is %d tokens for this model; pass a single one, as tokenizer.json spells it"
                            .formatted(stop, ids.length));
        }
        return ids[0];
    }
}
