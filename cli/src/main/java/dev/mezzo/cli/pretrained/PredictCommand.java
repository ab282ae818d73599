package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Progress;
import dev.mezzo.cli.console.Terminal;
import dev.mezzo.cli.input.InputOptions;
import dev.mezzo.cli.input.PairOption;
import dev.mezzo.cli.input.Texts;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.TokenClassifier;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.function.ObjLongConsumer;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
        name = "predict",
        description =
                "Prints the label of each text or pair of a file, a tab, and its probability; or the entities of each text.",
        sortOptions = false)
public final class PredictCommand implements Callable<Integer> {
    @Spec
    CommandSpec spec;

    @Mixin
    ModelOptions model;

    @Parameters(index = "1", paramLabel = "TEXTS", description = InputOptions.TEXTS_HELP)
    Path file;

    @Option(
            names = "--aggregation",
            paramLabel = "simple|first|average|max",
            description =
                    "How a model that finds entities labels a word of several tokens. Default: simple, by each token alone.")
    TokenClassifier.@Nullable Aggregation aggregation;

    @Mixin
    InputOptions input;

    @Mixin
    PairOption pairs;

    @Override
    public Integer call() throws IOException {
        model.apply();
        Terminal terminal = Terminal.of(spec);
        if (TokenClassifier.isIn(model.folder())) {
            findEntities(terminal);
            return 0;
        } else if (aggregation != null) {
            throw new IllegalArgumentException(
                    "--aggregation is for a model that labels tokens, and %s is none; leave it out"
                            .formatted(model.name));
        }
        try (Texts texts = input.textsOrPairs(file, pairs, note -> terminal.note("%s", note))) {
            Classifier classifier = Classifier.load(model.folder(), model.loadOptions());
            try {
                long count = eachPart(
                        texts,
                        (part, _) -> LabelTask.predict(classifier, part, texts.seconds())
                                .forEach(found -> terminal.result("%s\t%.4f", found.label(), found.probability())));
                terminal.note("%s", ModelOptions.truncation(classifier.truncated(), count, classifier.maxLength()));
            } finally {
                classifier.free();
            }
        }
        return 0;
    }

    private void findEntities(Terminal terminal) throws IOException {
        if (pairs.isGiven()) {
            throw new IllegalArgumentException(
                    "%s finds entities in one text at a time; leave out --pair-column".formatted(model.name));
        }
        try (Texts texts = input.texts(file, note -> terminal.note("%s", note))) {
            TokenClassifier finder = TokenClassifier.load(model.folder(), model.loadOptions());
            try {
                eachPart(texts, (part, before) -> {
                    var found = finder.entities(
                            part, Objects.requireNonNullElse(aggregation, TokenClassifier.Aggregation.SIMPLE));
                    for (int i = 0; i < part.size(); i++) {
                        print(before + i + 1, part.get(i), found.get(i), terminal);
                    }
                });
            } finally {
                finder.free();
            }
        }
    }

    /** Counts code points, as most programs that will read the output do. */
    private static void print(long number, String text, List<TokenClassifier.Entity> entities, Terminal terminal) {
        int index = 0;
        int start = 0;
        for (TokenClassifier.Entity entity : entities) {
            start += text.codePointCount(index, entity.start());
            index = entity.start();
            int end = start + text.codePointCount(index, entity.end());
            terminal.result(
                    "%d\t%s\t%.4f\t%d\t%d\t%s",
                    number, entity.label(), entity.probability(), start, end, entity.text());
        }
    }

    /** Hands over each part with the number of texts before it, and returns the number of all. */
    private static long eachPart(Texts texts, ObjLongConsumer<List<String>> action) {
        long total = texts.total().orElse(-1);
        try (ProgressBar bar =
                Terminal.isOutputShown() ? Progress.lines("predict", total) : Progress.bar("predict", total)) {
            for (List<String> part = texts.next(); !part.isEmpty(); part = texts.next()) {
                action.accept(part, bar.getCurrent());
                bar.stepBy(part.size());
            }
            return bar.getCurrent();
        }
    }
}
