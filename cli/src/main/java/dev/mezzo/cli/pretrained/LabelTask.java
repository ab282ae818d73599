package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.LabelledTexts;
import dev.mezzo.cli.input.Texts;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;

/** Labels for texts or for pairs of them, measured by the share of test texts that get theirs. */
record LabelTask(Classifier model, LabelledTexts train, LabelledTexts test, Terminal terminal) implements Task {
    private static final int LABELS_SHOWN = 100;

    /** More different numbers than any rating has. */
    private static final int MOST_RATINGS = 21;

    /** Refuses a column that holds no labels, and tells the user of those in any other. */
    static void requireLabels(Path file, LabelledTexts examples, Terminal terminal) throws IOException {
        Map<String, Long> counts = examples.counts();
        long unique = counts.values().stream().filter(count -> count == 1).count();
        if (counts.size() > MOST_RATINGS
                && counts.keySet().stream().allMatch(label -> label.matches("[-+]?\\d*[.,]?\\d+([eE].*)?"))
                && counts.keySet().stream().anyMatch(label -> label.matches(".*[.,]0*[1-9].*"))) {
            throw new IOException(
                    "%s has %d different numbers as its labels, and finetune learns no regression; round them to a few classes, or name another column with --label-column"
                            .formatted(file, counts.size()));
        } else if (counts.size() == 1 || 2 * unique > examples.size()) {
            throw new IOException(
                    "%s has %d different labels in %d rows; pass at least two labels with several texts each, or name their column with --label-column. If it holds texts that match the others, name it with --pair-column"
                            .formatted(file, counts.size(), examples.size()));
        }
        terminal.note(
                "%d labels: %s%s",
                counts.size(),
                counts.entrySet().stream()
                        .limit(LABELS_SHOWN)
                        .map(label -> "%s (%d)".formatted(label.getKey(), label.getValue()))
                        .collect(Collectors.joining(", ")),
                counts.size() > LABELS_SHOWN ? ", ..." : "");
        for (List<String> group : examples.lookalikes()) {
            terminal.note(
                    "the labels '%s' differ only in case, spacing or punctuation, and are learned as different classes",
                    String.join("' and '", group));
        }
    }

    /** Returns the examples to learn from, and then those to test on. */
    static List<LabelledTexts> parts(LabelledTexts all, @Nullable LabelledTexts test, Terminal terminal)
            throws IOException {
        if (test == null) {
            List<LabelledTexts> parts = all.split();
            terminal.note(
                    "without --test, %d of the %d texts are held out for testing",
                    parts.getLast().size(), all.size());
            return parts;
        }
        Set<String> known = all.counts().keySet();
        List<String> unknown =
                test.labels().stream().filter(label -> !known.contains(label)).toList();
        if (unknown.size() == test.size()) {
            throw new IOException(
                    "the test file has none of the training labels, but such as '%s'; pass files with the same labels"
                            .formatted(unknown.getFirst()));
        } else if (!unknown.isEmpty()) {
            terminal.note(
                    "%d test texts have labels that training lacks, such as '%s', and count as wrong",
                    unknown.size(), unknown.getFirst());
        }
        return List.of(all, test);
    }

    static List<Classifier.Prediction> predict(Classifier model, List<String> texts, List<String> seconds) {
        return seconds.isEmpty() ? model.predict(texts) : model.predict(texts, seconds);
    }

    @Override
    public String goal() {
        return train.seconds().isEmpty() ? "a classifier of texts" : "a classifier of pairs of texts";
    }

    @Override
    public FineTuning start(FineTuningOptions options) {
        FineTuning run = train.seconds().isEmpty()
                ? FineTuning.onLabels(model, train.texts(), train.labels(), options)
                : FineTuning.onLabels(model, train.texts(), train.seconds(), train.labels(), options);
        terminal.note("%d of %d training texts were truncated", run.truncated(), train.size());
        return run;
    }

    @Override
    public String unit() {
        return "nats per text";
    }

    @Override
    public String result(double examplesPerSecond) {
        List<Classifier.Prediction> found = new ArrayList<>();
        Texts texts = new Texts(test.texts(), test.seconds());
        try (ProgressBar bar = Progress.bar("test", test.size())) {
            for (List<String> part = texts.next(); !part.isEmpty(); part = texts.next()) {
                found.addAll(predict(model, part, texts.seconds()));
                bar.stepBy(part.size());
            }
        }
        terminal.note("%d of %d test texts were truncated", model.truncated(), test.size());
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
