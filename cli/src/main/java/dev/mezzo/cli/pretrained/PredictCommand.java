package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.input.PairOption;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.InputOptions;
import dev.mezzo.cli.input.Texts;
import dev.mezzo.models.Classifier;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import me.tongfei.progressbar.ProgressBar;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "predict",
        description = "Prints the label of each text or pair of a file, a tab, and its probability.",
        sortOptions = false)
public final class PredictCommand implements Callable<Integer> {
    @Spec
    CommandSpec spec;

    @Mixin
    ModelOptions model;

    @Parameters(index = "1", paramLabel = "TEXTS", description = InputOptions.TEXTS_HELP)
    Path file;

    @Mixin
    InputOptions input;

    @Mixin
    PairOption pairs;

    @Override
    public Integer call() throws IOException {
        model.apply();
        Terminal terminal = Terminal.of(spec);
        try (Texts texts = input.textsOrPairs(file, pairs, note -> terminal.note("%s", note))) {
            Classifier classifier = Classifier.load(model.folder(), model.loadOptions());
            try {
                long count = predict(classifier, texts, terminal);
                terminal.note("%s", ModelOptions.truncation(classifier.truncated(), count, classifier.maxLength()));
            } finally {
                classifier.free();
            }
        }
        return 0;
    }

    private static long predict(Classifier classifier, Texts texts, Terminal terminal) {
        long total = texts.total().orElse(-1);
        try (ProgressBar bar =
                Terminal.isOutputShown() ? Progress.lines("predict", total) : Progress.bar("predict", total)) {
            for (List<String> part = texts.next(); !part.isEmpty(); part = texts.next()) {
                LabelTask.predict(classifier, part, texts.seconds())
                        .forEach(found -> terminal.result("%s\t%.4f", found.label(), found.probability()));
                bar.stepBy(part.size());
            }
            return bar.getCurrent();
        }
    }
}
