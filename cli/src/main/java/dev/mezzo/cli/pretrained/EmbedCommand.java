package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.OutputOptions;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.InputOptions;
import dev.mezzo.cli.input.Texts;
import dev.mezzo.core.DType;
import dev.mezzo.io.Npy;
import dev.mezzo.io.Output;
import dev.mezzo.models.Embedder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "embed", description = "Gives each text of a file a vector.", sortOptions = false)
public final class EmbedCommand implements Callable<Integer> {
    @Spec
    CommandSpec spec;

    @Mixin
    ModelOptions model;

    @Parameters(index = "1", paramLabel = "TEXTS", description = InputOptions.TEXTS_HELP)
    Path file;

    @Option(
            names = "--out",
            required = true,
            paramLabel = "FILE.npy",
            description = "Gets a row of f32 for each text, in order.")
    Path out;

    @Option(
            names = "--prompt",
            paramLabel = "TEXT",
            description = "Goes before each text, as 'query: ' does for some models. Default: the folder's.")
    @Nullable
    String prompt;

    @Mixin
    OutputOptions outputs;

    @Mixin
    InputOptions input;

    @Override
    public Integer call() throws IOException {
        model.apply();
        Terminal terminal = Terminal.of(spec);
        Output output = outputs.vectors(out, file, model.folder(), model.policy.file());
        try (Texts texts = input.texts(file, note -> terminal.note("%s", note))) {
            Embedder embedder = Embedder.load(model.folder(), model.loadOptions());
            try {
                long start = System.nanoTime();
                long count = embed(embedder, texts, output);
                double speed = (double) count * 1e9 / (double) (System.nanoTime() - start);
                terminal.note("%s", ModelOptions.truncation(embedder.truncated(), count, embedder.maxLength()));
                terminal.result("wrote %s [%d, %d]  %.1f texts/s", out, count, embedder.width(), speed);
            } finally {
                embedder.free();
            }
        }
        return 0;
    }

    private long embed(Embedder embedder, Texts texts, Output output) throws IOException {
        try (ProgressBar bar = Progress.bar("embed", texts.total().orElse(-1))) {
            return Npy.saveRows(output, DType.F32, embedder.width(), () -> {
                List<String> part = texts.next();
                if (part.isEmpty()) {
                    return null;
                }
                float[][] vectors = prompt == null ? embedder.embed(part) : embedder.embed(part, prompt);
                bar.stepBy(part.size());
                return Workload.matrix(vectors);
            });
        }
    }
}
