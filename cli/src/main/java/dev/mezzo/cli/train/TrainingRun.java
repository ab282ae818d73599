package dev.mezzo.cli.train;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.cli.console.Monitor;
import dev.mezzo.cli.console.Progress;
import dev.mezzo.core.DType;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.models.Sampling;
import dev.mezzo.models.Savings;
import dev.mezzo.models.TrainingStatus;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.models.examples.gpt.Trainer;
import dev.mezzo.models.examples.gpt.Vocabulary;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.DoubleSupplier;
import me.tongfei.progressbar.ProgressBar;

/** A GPT in training, with what the commands add to a {@link Trainer}: progress, speed, saving and resuming. */
final class TrainingRun implements AutoCloseable {
    private final GptRecipe recipe;
    private final Savings savings;
    private final Policy policy;
    private final Corpus corpus;
    private final Vocabulary vocabulary;
    private final Gpt model;
    private final Trainer trainer;
    private LossCurve curve = new LossCurve(0);

    TrainingRun(GptRecipe recipe, Savings savings, Policy policy, Corpus corpus) {
        this.policy = policy;
        this.savings = savings;
        this.recipe = recipe;
        this.corpus = corpus;
        corpus.requireLongEnough(recipe.context());
        vocabulary = new Vocabulary(corpus.text());
        Gpt.Size size = recipe.size(vocabulary.size());
        recipe.requireMemory(vocabulary.size(), savings);
        try (var _ = MemoryScope.open()) {
            Generator random = Generator.seeded(recipe.seed());
            model = new Gpt(size, random);
            policy.applyTo(model);
            Tensor tokens = vocabulary.encode(corpus.text());
            trainer = new Trainer(model, tokens, recipe.precision(), recipe.batch(), recipe.learningRate(), random);
            trainer.useSavings(savings);
        }
    }

    /** Takes over the state that was saved after {@code step} steps, unless it has another text or contradicts a flag. */
    void load(Path file, int step, Map<String, String> flags) throws IOException {
        Map<String, String> settings = new HashMap<>(flags);
        settings.keySet().retainAll(recipe.settings().keySet());
        settings.put(RunHeader.TEXT, corpus.sha256());
        curve = new LossCurve(step);
        Checkpoint.load(file, parts(), settings);
    }

    void save(Path file) throws IOException {
        Checkpoint.save(
                file, parts(), new RunHeader(recipe, savings, policy, vocabulary, corpus.sha256(), steps()).metadata());
    }

    private Map<String, Stateful> parts() {
        Map<String, Stateful> parts = new HashMap<>(trainer.parts());
        parts.put("curve", curve);
        return parts;
    }

    int steps() {
        return curve.steps();
    }

    float[] losses() {
        return curve.losses();
    }

    double step() {
        // The trainer opens a scope of its own precision, which takes over this one's policy.
        try (var _ = Autocast.to(DType.F32, policy)) {
            double loss = finite("at step " + (steps() + 1), trainer::step);
            curve.add(loss);
            return loss;
        }
    }

    /** Steps until there have been {@code total} steps or it is told to stop, and returns the steps per second. */
    double train(int total, BooleanSupplier stop) {
        return train(total, stop, this::step);
    }

    /** As {@link #train(int, BooleanSupplier)}, under a monitor. */
    double train(int total, BooleanSupplier stop, Monitor monitor) {
        return train(total, stop, () -> step(monitor));
    }

    TrainingStatus status() {
        return trainer.status();
    }

    private double step(Monitor monitor) {
        monitor.beforeStep();
        double loss = step();
        monitor.afterStep(steps(), loss, status());
        return loss;
    }

    private double train(int total, BooleanSupplier stop, DoubleSupplier step) {
        int first = steps();
        try (ProgressBar bar = Progress.bar(recipe.precisionName(), total - first)) {
            long start = System.nanoTime();
            while (steps() < total && !stop.getAsBoolean()) {
                Progress.step(bar, step.getAsDouble());
            }
            return (steps() - first) * 1e9 / (double) Math.max(System.nanoTime() - start, 1);
        }
    }

    double validationLoss() {
        return finite("after step " + steps(), trainer::validationLoss);
    }

    private double finite(String when, DoubleSupplier loss) {
        try {
            return loss.getAsDouble();
        } catch (ArithmeticException e) {
            throw new IllegalStateException(
                    "the %s run went non-finite %s: %s; here, try a lower --learning-rate"
                            .formatted(recipe.precisionName(), when, e.getMessage()),
                    e);
        }
    }

    /** Continues the text's first character. It has a generator of its own, and so leaves the run as it is. */
    String sample(int length) {
        try (var _ = MemoryScope.open()) {
            Tensor prompt = vocabulary.encode(Character.toString(corpus.text().codePointAt(0)));
            return vocabulary.decode(model.generate(prompt, length, Sampling.seeded(recipe.seed())));
        }
    }

    @Override
    public void close() {
        trainer.close();
        model.free();
    }
}
