package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Display;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import dev.mezzo.tensor.Generator;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Labels for texts, measured by the share of test texts that get theirs. */
record LabelTask(Classifier model, LabelledTexts train, LabelledTexts test, PrintWriter notes) implements Task {
    static LabelTask load(
            Loader loader, Path file, @Nullable Path testFile, CsvOptions csv, Generator random, PrintWriter notes)
            throws IOException {
        LabelledTexts all = csv.read(file);
        Set<String> labels = Set.copyOf(all.labels());
        if (labels.size() == 1 || (labels.size() > 100 && labels.size() > 0.9 * all.size())) {
            throw new IOException(
                    "%s has %d different labels in %d rows; pass at least two labels with several texts each, or name their column with --label-column"
                            .formatted(file, labels.size(), all.size()));
        }
        List<LabelledTexts> parts = testFile == null ? all.split() : List.of(all, csv.read(testFile));
        LabelledTexts test = parts.getLast();
        List<String> unknown =
                test.labels().stream().filter(label -> !labels.contains(label)).toList();
        if (unknown.size() == test.size()) {
            throw new IOException("%s has none of the labels of %s, but such as '%s'; pass files with the same labels"
                    .formatted(testFile, file, Display.printable(unknown.getFirst())));
        }
        Classifier model = loader.classifierFor(labels, random);
        if (testFile == null) {
            notes.printf(
                    Locale.ROOT,
                    "without --test, %d of the %d texts are held out for testing%n",
                    test.size(),
                    all.size());
        } else if (!unknown.isEmpty()) {
            notes.printf(
                    Locale.ROOT,
                    "%d test texts have labels that training lacks, such as '%s'%n",
                    unknown.size(),
                    Display.printable(unknown.getFirst()));
        }
        return new LabelTask(model, parts.getFirst(), test, notes);
    }

    @Override
    public FineTuning start(FineTuningOptions options) {
        FineTuning run = FineTuning.onLabels(model, train.texts(), train.labels(), options);
        notes.printf(Locale.ROOT, "%d of %d training texts were truncated%n", run.truncated(), train.size());
        return run;
    }

    @Override
    public String unit() {
        return "nats per text";
    }

    @Override
    public String result(double examplesPerSecond) {
        List<Classifier.Prediction> found = new ArrayList<>();
        ModelOptions.inParts("test", test.texts(), (part, _) -> found.addAll(model.predict(part)));
        notes.printf(Locale.ROOT, "%d of %d test texts were truncated%n", model.truncated(), test.size());
        long right = IntStream.range(0, test.size())
                .filter(i -> found.get(i).label().equals(test.labels().get(i)))
                .count();
        return String.format(
                Locale.ROOT,
                "test accuracy %.2f%%  %.1f texts/s",
                100.0 * (double) right / test.size(),
                examplesPerSecond);
    }
}
