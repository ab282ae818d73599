package dev.mezzo.cli.pretrained;

import dev.mezzo.cli.console.Terminal;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** A text for a decoder to learn, measured by its loss on another part of it. */
record TextTask(Decoder model, String train, String test, int window) implements Task {
    static final int USUAL_WINDOW = 128;

    /** Takes over the model, and frees it if the text is refused. */
    static TextTask of(Decoder model, String text, @Nullable String testText, int window, Terminal terminal)
            throws IOException {
        int split = text.offsetByCodePoints(0, (int) (text.codePointCount(0, text.length()) * 9L / 10));
        String train = testText == null ? text.substring(0, split) : text;
        String test = testText == null ? text.substring(split) : testText;
        for (String part : List.of(train, test)) {
            if (part.isBlank()
                    || model.tokenizer().encode(part.substring(0, Math.min(part.length(), 10_000))).length < 2) {
                model.free();
                throw new IOException("%s is too short to learn from and test on; pass a longer text"
                        .formatted(testText == null || part.equals(train) ? "TRAIN" : "the file of --test"));
            }
        }
        if (testText == null) {
            terminal.note("without --test, the last tenth of the text is held out for testing");
        }
        return new TextTask(model, train, test, Math.min(window, model.positions()));
    }

    @Override
    public String goal() {
        return "a decoder, to continue the text";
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
