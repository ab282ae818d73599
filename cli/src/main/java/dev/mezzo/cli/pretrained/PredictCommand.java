package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Display;
import dev.mezzo.cli.console.Texts;
import dev.mezzo.models.Classifier;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "predict",
        description = "Prints the label of each line of a file, a tab, and its probability.",
        sortOptions = false)
public final class PredictCommand implements Callable<Integer> {
    @Spec
    CommandSpec spec;

    @Mixin
    ModelOptions model;

    @Parameters(index = "1", paramLabel = "TEXTS", description = "A UTF-8 file with one text on each line.")
    Path file;

    @Override
    public Integer call() throws IOException {
        model.apply();
        List<String> texts = Texts.lines(file);
        Classifier classifier = model.loader().classifier();
        List<Classifier.Prediction> predictions = new ArrayList<>();
        try (var _ = model.autocast()) {
            ModelOptions.inParts("predict", texts, (part, _) -> predictions.addAll(classifier.predict(part)));
        } finally {
            classifier.free();
        }
        spec.commandLine()
                .getErr()
                .println(ModelOptions.truncation(classifier.truncated(), texts.size(), classifier.maxLength()));
        for (Classifier.Prediction prediction : predictions) {
            spec.commandLine()
                    .getOut()
                    .printf(Locale.ROOT, "%s\t%.4f%n", Display.printable(prediction.label()), prediction.probability());
        }
        return 0;
    }
}
