package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Texts;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** A text for a decoder to learn, measured by its loss on another part of it. */
record TextTask(Decoder model, String train, String test, int window) implements Task {
    static final int USUAL_WINDOW = 128;

    static TextTask load(Loader loader, Path file, @Nullable Path testFile, int window, PrintWriter notes)
            throws IOException {
        String text = Texts.read(file);
        int split = text.offsetByCodePoints(0, (int) (text.codePointCount(0, text.length()) * 9L / 10));
        String train = testFile == null ? text.substring(0, split) : text;
        String test = testFile == null ? text.substring(split) : Texts.read(testFile);
        Decoder model = loader.decoder();
        for (String part : List.of(train, test)) {
            if (model.tokenizer().encode(part.substring(0, Math.min(part.length(), 10_000))).length < 2
                    || part.isBlank()) {
                model.free();
                throw new IOException("%s is too short to learn from and test on; pass a longer text"
                        .formatted(testFile == null || part.equals(train) ? file : testFile));
            }
        }
        if (testFile == null) {
            notes.println("without --test, the last tenth of the text is held out for testing");
        }
        return new TextTask(model, train, test, Math.min(window, model.positions()));
    }

    @Override
    public FineTuning start(FineTuningOptions options) {
        return FineTuning.onText(model, train, options.withMaxLength(window));
    }

    @Override
    public String unit() {
        return "nats per token";
    }

    @Override
    public String result(double examplesPerSecond) {
        return String.format(
                Locale.ROOT, "validation loss %.4f  %.1f windows/s", model.loss(test, window), examplesPerSecond);
    }
}
