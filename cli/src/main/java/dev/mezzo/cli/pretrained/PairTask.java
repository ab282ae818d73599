package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.TextPairs;
import dev.mezzo.models.Embedder;
import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import dev.mezzo.tensor.MemoryScope;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;

/** Pairs for an embedder to bring together, measured by the share of test anchors whose nearest text is one that they are paired with. */
record PairTask(Embedder model, TextPairs train, TextPairs test, Terminal terminal) implements Task {
    /** An anchor is compared with the texts of at most so many pairs, so that the time grows only as the file does. */
    private static final int PAIRS_COMPARED = 1000;

    /** Returns the pairs to learn from, and then those to test on. */
    static List<TextPairs> parts(Path file, TextPairs all, @Nullable TextPairs test, Terminal terminal)
            throws IOException {
        List<TextPairs> parts = test == null ? all.split() : List.of(all, test);
        TextPairs train = parts.getFirst();
        if (Stream.concat(train.positives().stream(), train.negatives().stream())
                        .distinct()
                        .limit(2)
                        .count()
                < 2) {
            throw new IOException("%s has too few different pairs to learn from; pass more".formatted(file));
        }
        if (test == null) {
            terminal.note(
                    "without --test, %d of the %d pairs are held out for testing",
                    parts.getLast().size(), all.size());
        }
        return parts;
    }

    @Override
    public String goal() {
        return "an embedder, to bring the texts of each pair together";
    }

    @Override
    public FineTuning start(FineTuningOptions options) {
        terminal.note("before training, the test accuracy is %.2f%%", accuracy());
        FineTuning run = FineTuning.onPairs(model, train.anchors(), train.positives(), train.negatives(), options);
        terminal.note(
                "%d of %d training texts were truncated",
                run.truncated(), 2 * train.size() + train.negatives().size());
        return run;
    }

    @Override
    public String unit() {
        return "nats per pair";
    }

    @Override
    public String result(double examplesPerSecond) {
        return String.format(Locale.ROOT, "test accuracy %.2f%%  %.1f pairs/s", accuracy(), examplesPerSecond);
    }

    private double accuracy() {
        Set<List<String>> matches = new HashSet<>();
        for (TextPairs pairs : List.of(train, test)) {
            IntStream.range(0, pairs.size())
                    .forEach(i -> matches.add(
                            List.of(pairs.anchors().get(i), pairs.positives().get(i))));
        }
        int parts = Math.ceilDiv(test.size(), PAIRS_COMPARED);
        int right = 0;
        try (ProgressBar bar = Progress.bar("test", test.size())) {
            for (int part = 0; part < parts; part++) {
                List<String> anchors = every(parts, part, test.anchors()).toList();
                List<String> candidates = Stream.concat(
                                every(parts, part, test.positives()), every(parts, part, test.negatives()))
                        .distinct()
                        .toList();
                int[] nearest = nearest(anchors, candidates);
                for (int i = 0; i < nearest.length; i++) {
                    right += matches.contains(List.of(anchors.get(i), candidates.get(nearest[i]))) ? 1 : 0;
                }
                bar.stepBy(anchors.size());
            }
        }
        return 100.0 * right / test.size();
    }

    /** A part takes texts from the whole file, which may be sorted by topic. */
    private static Stream<String> every(int step, int first, List<String> texts) {
        return IntStream.iterate(first, i -> i < texts.size(), i -> i + step).mapToObj(texts::get);
    }

    private int[] nearest(List<String> anchors, List<String> candidates) {
        try (var _ = MemoryScope.open()) {
            return Workload.matrix(model.embed(anchors, model.queryPrompt()))
                    .matmul(Workload.matrix(model.embed(candidates, model.documentPrompt()))
                            .normalize(1)
                            .transpose(0, 1))
                    .argmax(1)
                    .toIntArray();
        }
    }
}
