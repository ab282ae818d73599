package dev.mezzo.cli.pretrained;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.train.SavedGpt;
import dev.mezzo.core.DType;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Sampling;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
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
    @Spec
    CommandSpec spec;

    @Mixin
    ModelOptions model;

    @Option(names = "--prompt", paramLabel = "TEXT", description = "What to continue. Default: nothing.")
    String prompt = "";

    @Mixin
    SamplingOptions choice;

    @Override
    public Integer call() throws IOException {
        model.apply();
        Sampling sampling = choice.sampling();
        Path found = model.folder();
        if (Files.isDirectory(found)) {
            writeWithDecoder(found, sampling);
        } else {
            writeWithCheckpoint(found, sampling);
        }
        return 0;
    }

    private void writeWithCheckpoint(Path checkpoint, Sampling sampling) throws IOException {
        if (model.weights != null) {
            throw new IllegalArgumentException(
                    "--weights is for a model's folder, and %s is a file; leave it out".formatted(checkpoint));
        } else if (!choice.stops.isEmpty() || !choice.stopStrings.isEmpty()) {
            throw new IllegalArgumentException("%s is for a model's folder, and %s is a file; leave it out"
                    .formatted(choice.stops.isEmpty() ? "--stop-string" : "--stop", checkpoint));
        }
        Policy policy = model.loadOptions().policy();
        try (var _ = Autocast.to(policy.precision().orElse(DType.F32), policy)) {
            print(SavedGpt.continued(checkpoint, prompt, choice.length, sampling) + System.lineSeparator());
        }
    }

    private void writeWithDecoder(Path folder, Sampling chosen) throws IOException {
        Decoder decoder = Decoder.load(folder, model.loadOptions());
        try {
            Sampling sampling = choice.stoppingAt(chosen, decoder.endTokens(), decoder.tokenizer());
            // A prompt that is too long is refused before it is printed.
            decoder.generate(prompt, 0, sampling);
            print(prompt);
            long start = System.nanoTime();
            Decoder.Completion completion = decoder.generate(prompt, choice.length, sampling, this::print);
            double speed = completion.tokens() * 1e9 / (double) (System.nanoTime() - start);
            print(System.lineSeparator());
            String ending = completion.stopped() || completion.tokens() == choice.length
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
}
