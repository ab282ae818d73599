package dev.mezzo.cli.console;

import dev.mezzo.io.TensorFile;
import java.time.Duration;
import java.util.Locale;
import me.tongfei.progressbar.DelegatingProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;

/** Progress goes to standard error: as a bar on a terminal, and otherwise as a plain line each minute. */
public final class Progress {
    private static final int LINE_WIDTH = 80;

    private Progress() {}

    /** Counts the values of the tensors that Mezzo can read. */
    public static ProgressBar bar(String task, TensorFile file) {
        return bar(
                task,
                file.names().stream()
                        .filter(file::canRead)
                        .mapToLong(name -> file.shape(name).numel())
                        .sum());
    }

    /** Takes a total of -1 if it is unknown. */
    public static ProgressBar bar(String task, long total) {
        return shown(builder(task, total));
    }

    /** Counts a file's bytes, of which some may be there already. */
    public static ProgressBar bytes(String file, long done, long size) {
        return shown(builder(file, size).startsFrom(done, Duration.ZERO).setUnit(" MiB", 1 << 20));
    }

    private static ProgressBar shown(ProgressBarBuilder builder) {
        return Terminal.isErrorShown() ? builder.setUpdateIntervalMillis(500).build() : lines(builder);
    }

    /** For a command whose results would tear a bar that shares their terminal. */
    public static ProgressBar lines(String task, long total) {
        return lines(builder(task, total));
    }

    private static ProgressBar lines(ProgressBarBuilder builder) {
        return builder.setUpdateIntervalMillis(60_000)
                .setConsumer(
                        new DelegatingProgressBarConsumer(line -> System.err.println(line.stripTrailing()), LINE_WIDTH))
                .build();
    }

    private static ProgressBarBuilder builder(String task, long total) {
        return new ProgressBarBuilder().setTaskName(task).setInitialMax(total).setStyle(ProgressBarStyle.ASCII);
    }

    /** Counts a training step. */
    public static void step(ProgressBar bar, double loss) {
        bar.step().setExtraMessage(String.format(Locale.ROOT, "loss %.3f", loss));
    }
}
