package dev.mezzo.cli.train;

import dev.mezzo.cli.console.Flags;
import dev.mezzo.io.Weights;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.models.examples.gpt.Sampler;
import dev.mezzo.models.examples.gpt.Vocabulary;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "generate", description = "Writes text with a GPT that train has saved.", sortOptions = false)
public final class GenerateCommand implements Callable<Integer> {
    private static final int MAX_LENGTH = 1_000_000;
    private static final int MAX_TEMPERATURE = 100;

    @Spec
    CommandSpec spec;

    @Parameters(paramLabel = "CHECKPOINT", description = "A file from train --save.")
    Path checkpoint;

    @Option(names = "--prompt", paramLabel = "TEXT", description = "What to continue. Default: the start of a line.")
    String prompt = "";

    @Option(
            names = "--length",
            paramLabel = "N",
            description = "Characters to add, up to " + MAX_LENGTH + Flags.DEFAULT)
    int length = 500;

    @Option(
            names = "--temperature",
            paramLabel = "X",
            description = "From 0, always the likeliest character, to " + MAX_TEMPERATURE + Flags.DEFAULT)
    double temperature = 1;

    @Option(
            names = "--top-k",
            paramLabel = "N",
            description = "Draws from the N likeliest characters. Default: 0, all.")
    int topK;

    @Option(names = "--seed", paramLabel = "N", description = "The same seed gives the same text" + Flags.DEFAULT)
    long seed;

    @Override
    public Integer call() throws IOException {
        Flags.requireWithin("--length", length, 1, MAX_LENGTH);
        Flags.requireWithin("--temperature", temperature, 0, MAX_TEMPERATURE);
        Flags.requireWithin("--top-k", topK, 0, Integer.MAX_VALUE);
        RunHeader header = RunHeader.read(checkpoint);
        Vocabulary vocabulary = header.vocabulary();
        try (var _ = MemoryScope.open()) {
            Tensor start = vocabulary.encode(prompt.isEmpty() ? opening(vocabulary) : Texts.normalized(prompt));
            Gpt model = new Gpt(header.recipe().size(vocabulary.size()), Generator.seeded(0));
            try {
                Weights.from(checkpoint).loadInto(model);
                Tensor tokens = new Sampler(temperature, topK).continued(model, start, length, Generator.seeded(seed));
                spec.commandLine()
                        .getOut()
                        .println(vocabulary.decode(tokens.slice(0, prompt.isEmpty() ? 1 : 0, tokens.numel())));
            } finally {
                model.free();
            }
        }
        return 0;
    }

    /** The model needs one character to start from. It is not printed. */
    private static String opening(Vocabulary vocabulary) {
        String characters = vocabulary.characters();
        return characters.contains("\n") ? "\n" : Character.toString(characters.codePointAt(0));
    }
}
