package dev.mezzo.cli.console;

import dev.mezzo.io.TensorFile;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressBarStyle;

/** The one look of the command's progress bars. They go to standard error, and leave standard output to results. */
public final class Progress {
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

    public static ProgressBar bar(String task, long total) {
        return new ProgressBarBuilder()
                .setTaskName(task)
                .setInitialMax(total)
                .setStyle(ProgressBarStyle.ASCII)
                .setUpdateIntervalMillis(500)
                .build();
    }
}
