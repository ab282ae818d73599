package dev.mezzo.cli.console;

import dev.mezzo.io.Output;
import dev.mezzo.io.SummaryWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that let a user watch a training run. */
public final class MonitorOptions {
    @Option(
            names = "--profile",
            order = 115,
            paramLabel = "FILE.json",
            description = "Prints where ten late steps spent time and memory, and writes their timeline.")
    @Nullable
    Path profile;

    @Option(
            names = "--tensorboard",
            order = 116,
            paramLabel = "FOLDER",
            description = "Logs each step's loss, learning rate, loss scale and skipped steps.")
    @Nullable
    Path tensorboard;

    private @Nullable Output timeline;

    /** Refuses bad outputs before the work starts. */
    public void check(OutputOptions outputs, @Nullable Path... inputs) throws IOException {
        if (profile != null) {
            timeline = outputs.profile(profile, inputs);
        }
        if (tensorboard != null && Files.exists(tensorboard) && !Files.isDirectory(tensorboard)) {
            throw new IllegalArgumentException(
                    "--tensorboard needs a folder, and %s is a file; name another".formatted(tensorboard));
        }
        for (Path other : inputs) {
            if (tensorboard != null && other != null && absolute(tensorboard).startsWith(absolute(other))) {
                throw new IllegalArgumentException(
                        "--tensorboard %s would write into %s, which this run reads or saves; name a folder outside it"
                                .formatted(tensorboard, other));
            }
        }
    }

    private static Path absolute(Path path) {
        return path.toAbsolutePath().normalize();
    }

    /** Starts watching the steps that follow. */
    public Monitor start(Terminal terminal) throws IOException {
        return new Monitor(terminal, timeline, tensorboard == null ? null : SummaryWriter.open(tensorboard));
    }
}
