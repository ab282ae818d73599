package dev.mezzo.cli.pretrained;

import dev.mezzo.models.FineTuning;
import dev.mezzo.models.FineTuningOptions;
import dev.mezzo.models.Pretrained;

/** What {@code finetune} teaches a model, and how it measures the result. */
interface Task {
    Pretrained model();

    /** What is trained, in the words that tell the user of it. */
    String goal();

    FineTuning start(FineTuningOptions options);

    /** What the loss is counted in. */
    String unit();

    /** Measures the model on the examples that it has not seen, and returns the start of the last line. */
    String result(double examplesPerSecond);
}
