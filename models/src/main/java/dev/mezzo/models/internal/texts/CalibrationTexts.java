package dev.mezzo.models.internal.texts;

import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.nn.Calibration;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Tokenizer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/** Sample texts, as a calibration of the model that reads them. */
public final class CalibrationTexts {
    /** A longer text is read in windows, which bounds a decoder's logits. */
    private static final int WINDOW = 512;

    private CalibrationTexts() {}

    /** Runs each text alone, so that no padding counts as an input. */
    public static Calibration of(List<String> texts, Tokenizer tokenizer, int positions, Consumer<Inputs> model) {
        int window = Math.min(WINDOW, positions);
        List<long[]> rows = new ArrayList<>();
        for (String text : texts) {
            long[] ids = tokenizer.encode(text);
            for (int start = 0; start < ids.length && !text.isBlank(); start += window) {
                rows.add(Arrays.copyOfRange(ids, start, Math.min(start + window, ids.length)));
            }
        }
        if (rows.isEmpty()) {
            throw new IllegalArgumentException(
                    "calibration: none of the %d texts has a token; pass texts like those that the model will get"
                            .formatted(texts.size()));
        }
        return Calibration.on(() -> rows.forEach(ids -> {
            try (var _ = MemoryScope.open()) {
                model.accept(new Inputs(Tensor.of(ids, 1, ids.length), null));
            }
        }));
    }
}
