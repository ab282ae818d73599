package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Flags;
import dev.mezzo.cli.console.Texts;
import dev.mezzo.io.Npy;
import dev.mezzo.models.Embedder;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(name = "embed", description = "Gives each line of a file a vector.", sortOptions = false)
public final class EmbedCommand implements Callable<Integer> {
    @Spec
    CommandSpec spec;

    @Mixin
    ModelOptions model;

    @Parameters(index = "1", paramLabel = "TEXTS", description = "A UTF-8 file with one text on each line.")
    Path file;

    @Option(
            names = "--out",
            required = true,
            paramLabel = "FILE.npy",
            description = "Gets a row of f32 for each line, in order.")
    Path out;

    @Option(
            names = "--prompt",
            paramLabel = "TEXT",
            description = "Goes before each text, as 'query: ' does for some models. Default: the folder's.")
    @Nullable
    String prompt;

    @Override
    public Integer call() throws IOException {
        model.apply();
        if (!out.toString().toLowerCase(Locale.ROOT).endsWith(".npy")) {
            throw new IllegalArgumentException(
                    "--out %s would be a NumPy array; end its name with .npy".formatted(out));
        }
        Flags.requireWritable("--out", out, file);
        List<String> texts = Texts.lines(file);
        Embedder embedder = model.loader().embedder();
        try (var _ = MemoryScope.open();
                var _ = model.autocast()) {
            Tensor vectors = Tensor.zeros(texts.size(), embedder.width());
            long start = System.nanoTime();
            ModelOptions.inParts(
                    "embed",
                    texts,
                    (part, first) -> store(
                            prompt == null ? embedder.embed(part) : embedder.embed(part, prompt), vectors, first));
            double speed = texts.size() * 1e9 / (double) (System.nanoTime() - start);
            Npy.save(out, vectors);
            spec.commandLine()
                    .getErr()
                    .println(ModelOptions.truncation(embedder.truncated(), texts.size(), embedder.maxLength()));
            spec.commandLine().getOut().printf(Locale.ROOT, "wrote %s %s  %.1f texts/s%n", out, vectors.shape(), speed);
        } finally {
            embedder.free();
        }
        return 0;
    }

    private static void store(float[][] rows, Tensor vectors, int first) {
        try (var _ = MemoryScope.open()) {
            for (int i = 0; i < rows.length; i++) {
                vectors.select(0, (long) first + i).copyInPlace(Tensor.of(rows[i]));
            }
        }
    }
}
