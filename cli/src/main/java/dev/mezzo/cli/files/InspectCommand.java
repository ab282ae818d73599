package dev.mezzo.cli.files;

import dev.mezzo.cli.console.Progress;
import dev.mezzo.io.TensorFile;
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
            description = "A safetensors, npy or npz file, a model's folder, or the index of its shards.")
    Path path;

    @Option(names = "--json", description = "Prints JSON, for scripts.")
    boolean json;

    @Override
    public Integer call() throws IOException {
        try (TensorFile file = TensorFile.open(path)) {
            Map<String, Survey> surveys = survey(file);
            PrintWriter out = spec.commandLine().getOut();
            if (json) {
                out.println(SurveyJson.of(file, surveys));
            } else {
                SurveyTable.print(file, surveys, out);
            }
            out.flush();
        }
        return 0;
    }

    private static Map<String, Survey> survey(TensorFile file) throws IOException {
        Map<String, Survey> surveys = new LinkedHashMap<>();
        Survey.Scratch scratch = new Survey.Scratch();
        try (ProgressBar bar = Progress.bar("inspect", file)) {
            for (String name : file.names().stream().filter(file::canRead).toList()) {
                Survey survey = new Survey(file.dtype(name));
                file.stream(name).forEach((piece, _) -> {
                    survey.add(piece, scratch);
                    bar.stepBy(piece.numel());
                });
                if (ScaledErrors.applyTo(file.dtype(name), file.shape(name))) {
                    ScaledErrors errors = new ScaledErrors();
                    file.stream(name).forEachRows((rows, _) -> errors.add(rows));
                    survey.scaled = errors;
                }
                surveys.put(name, survey);
            }
        }
        return surveys;
    }
}
