package dev.mezzo.cli.files;

import dev.mezzo.cli.console.Progress;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStatistics;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import me.tongfei.progressbar.ProgressBar;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "inspect",
        description = "Lists a file's tensors, and what f16, bf16, fp8 and the scaled formats would do to each.",
        sortOptions = false)
public final class InspectCommand implements Callable<Integer> {
    @Spec
    CommandSpec spec;

    @Parameters(
            paramLabel = "FILE",
            description = "A safetensors, PyTorch, npy or npz file, a model's folder, or the index of its shards.")
    Path path;

    @Option(names = "--json", description = "Prints JSON, for scripts.")
    boolean json;

    @Override
    public Integer call() throws IOException {
        try (TensorFile file = TensorFile.open(path)) {
            Map<String, TensorStatistics> statistics = measure(file);
            PrintWriter out = spec.commandLine().getOut();
            if (json) {
                out.println(StatisticsJson.of(file, statistics));
            } else {
                StatisticsTable.print(file, statistics, out);
            }
            out.flush();
        }
        return 0;
    }

    private static Map<String, TensorStatistics> measure(TensorFile file) throws IOException {
        Map<String, TensorStatistics> statistics = new LinkedHashMap<>();

        try (ProgressBar bar = Progress.bar("inspect", file)) {
            for (String name : file.names().stream().filter(file::canRead).toList()) {
                statistics.put(name, TensorStatistics.of(file.stream(name)));
                bar.stepBy(file.shape(name).numel());
            }
        }
        return statistics;
    }
}
