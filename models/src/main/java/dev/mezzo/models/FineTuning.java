package dev.mezzo.models;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.GradScaler;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.models.internal.family.Family;
import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.tuning.FineTuningCheckpoint;
import dev.mezzo.models.internal.tuning.Fingerprint;
import dev.mezzo.models.internal.tuning.MatchingPairs;
import dev.mezzo.models.internal.tuning.Replies;
import dev.mezzo.models.internal.tuning.SeparateExamples;
import dev.mezzo.models.internal.tuning.TrainingSet;
import dev.mezzo.nn.Adam;
import dev.mezzo.nn.AdamW;
import dev.mezzo.nn.Gradients;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Schedule;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Message;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Trains a pretrained model further, one step at a time. For one thread at a time.
 *
 * {@snippet :
 * Classifier model = Classifier.forLabels(folder, labels, Generator.seeded(0));
 * try (FineTuning run = FineTuning.onLabels(model, texts, labels, FineTuningOptions.DEFAULT)) {
 *     while (!run.isFinished()) {
 *         run.step();
 *     }
 * }
 * model.save(target);
 * }
 *
 * <p>It trains the parameters that require a gradient, and first widens them to f32. Scaled weights are no parameters, and learn only through {@link Lora}. AdamW's rate rises for a tenth of the steps and then falls
 * in a line to 0, and the gradients are clipped to a norm of 1.
 */
public final class FineTuning implements AutoCloseable {
    private static final double NEW_LAYERS_RATE = 3e-3;
    /** A new head needs about this many steps, which one epoch of a small file does not have. */
    private static final int ENOUGH_STEPS = 100;

    private static final long MAX_STEPS = 100_000_000;

    private final Pretrained model;
    private final TrainingSet examples;
    private final FineTuningOptions options;
    private final int batchSize;
    private final int stepsPerEpoch;
    private final double rate;
    private final Adam optimizer;
    private final GradScaler scaler;
    private final FineTuningCheckpoint checkpoint;
    private float[] losses;
    private int steps;
    private double lastRate;
    private int[] order = {};

    private FineTuning(
            Pretrained model,
            TrainingSet examples,
            List<Layer> drawn,
            int usualBatchSize,
            int mostEpochs,
            FineTuningOptions options) {
        this.model = model;
        this.examples = examples;
        this.options = options;
        this.batchSize = Math.min(options.batchSize.orElse(usualBatchSize), examples.size());
        this.stepsPerEpoch = Math.ceilDiv(examples.size(), batchSize);
        int epochs = options.epochs.orElse(Math.min(Math.ceilDiv(ENOUGH_STEPS, stepsPerEpoch), mostEpochs));
        this.losses = new float[stepsIn(epochs)];
        this.rate = options.learningRate.orElse(Lora.isIn(model) ? 1e-3 : 1e-4);
        Set<Tensor> fresh =
                drawn.stream().flatMap(layer -> layer.parameters().stream()).collect(Collectors.toSet());
        this.optimizer = optimizer(model, fresh, rate, losses.length);
        optimizer.setStateBits(options.savings.optimizerBits());
        this.scaler = GradScaler.of(options.precision);
        Map<String, String> settings = new LinkedHashMap<>();

        settings.put("batch size", Integer.toString(batchSize));
        settings.put("precision", options.precision.toString());
        settings.put("seed", Long.toString(options.seed));
        settings.put(
                "number of trained values",
                Long.toString(
                        optimizer.parameters().stream().mapToLong(Tensor::numel).sum()));
        settings.put("learning rate", Double.toString(rate));
        settings.put("examples", Fingerprint.of(examples));
        settings.put("model", Fingerprint.of(model, fresh));
        settings.put("config", Fingerprint.of(model.config()));
        // The run's precision overrides the policy's, and is a setting of its own.
        settings.put("policy", policy().withPrecision(DType.F32).toText());
        settings.put("LoRA alpha over rank", Adapter.scales(model).toString());
        settings.putAll(options.savings.settings());
        this.checkpoint = new FineTuningCheckpoint(settings);
        try (var _ = MemoryScope.open()) {
            model.generator().loadState(Generator.seeded(~options.seed).state());
        }
    }

    private int stepsIn(int epochs) {
        if ((long) stepsPerEpoch * epochs > MAX_STEPS) {
            throw new IllegalArgumentException(
                    "FineTuning: %d epochs of %d steps are over the limit of %d steps; pass fewer epochs"
                            .formatted(epochs, stepsPerEpoch, MAX_STEPS));
        }
        return stepsPerEpoch * epochs;
    }

    private static Adam optimizer(Pretrained model, Set<Tensor> fresh, double rate, int totalSteps) {
        for (Layer layer : Layers.all(model).values()) {
            if (Layers.children(layer).isEmpty() && layer.parameters().stream().anyMatch(Tensor::requiresGrad)) {
                layer.to(DType.F32);
            }
        }
        List<Tensor> trained =
                model.parameters().stream().filter(Tensor::requiresGrad).toList();
        if (trained.isEmpty()) {
            throw new IllegalArgumentException(
                    "FineTuning: every parameter is frozen; call requiresGrad(true) on some, or add Lora adapters");
        }
        Adam optimizer = new AdamW(
                trained.stream().filter(tensor -> !fresh.contains(tensor)).toList(), rate);
        optimizer
                .addGroup(trained.stream().filter(fresh::contains).toList())
                .setLearningRate(Math.max(rate, NEW_LAYERS_RATE));
        optimizer.setSchedule(schedule(totalSteps));
        return optimizer;
    }

    private static Schedule schedule(int totalSteps) {
        int warmUp = totalSteps / 10;
        Schedule decay = step -> Math.max(0, 1 - (double) step / (totalSteps - warmUp));
        return decay.afterWarmUp(warmUp);
    }

    /** Prepares to teach a classifier that each text has the label at its index. */
    public static FineTuning onLabels(
            Classifier model, List<String> texts, List<String> labels, FineTuningOptions options) {
        return onLabels(
                model,
                texts.size(),
                labels,
                most -> model.encoder.encode(texts, UnaryOperator.identity(), most),
                options);
    }

    /** Prepares to teach a classifier that each first text, together with the second at its index, has the label there. */
    public static FineTuning onLabels(
            Classifier model,
            List<String> firsts,
            List<String> seconds,
            List<String> labels,
            FineTuningOptions options) {
        return onLabels(
                model,
                firsts.size(),
                labels,
                most -> model.encoder.encodePairs("onLabels", firsts, seconds, most),
                options);
    }

    private static FineTuning onLabels(
            Classifier model, int count, List<String> labels, IntFunction<Rows> rowsUpTo, FineTuningOptions options) {
        if (count == 0 || count != labels.size()) {
            throw new IllegalArgumentException(
                    "onLabels: got %d texts and %d labels; pass at least one text, and a label for each"
                            .formatted(count, labels.size()));
        }
        if (!model.picksOneLabel()) {
            throw new IllegalArgumentException(
                    "onLabels: this model does not pick one of several labels; give it a new head with Classifier.forLabels");
        }
        long[] targets = indices(model.labels(), labels);
        Rows rows = rowsUpTo.apply(Math.min(options.maxLength.orElse(512), model.maxLength()));
        Function<int[], Tensor> loss = batch -> {
            Inputs inputs = rows.inputs(batch);
            Tensor wanted =
                    Tensor.of(IntStream.of(batch).mapToLong(row -> targets[row]).toArray());
            Tensor types = inputs.typeIds();
            Tensor logits = types == null
                    ? model.forward(inputs.ids(), inputs.present())
                    : model.forward(inputs.ids(), inputs.present(), types);
            return logits.crossEntropy(wanted, -100, 0, Reduction.SUM);
        };
        TrainingSet examples = new SeparateExamples(rows, List.of(targets), _ -> 1, loss, Pretrained.PLACES_PER_PASS);
        return new FineTuning(model, examples, model.drawn, 32, 20, options);
    }

    private static long[] indices(List<String> known, List<String> labels) {
        Map<String, Integer> indices = new HashMap<>();
        for (int i = 0; i < known.size(); i++) {
            indices.putIfAbsent(known.get(i), i);
        }
        return labels.stream()
                .mapToLong(label -> {
                    Integer index = indices.get(label);
                    if (index == null) {
                        throw new IllegalArgumentException(
                                "onLabels: the model has no label '%s'; load it with Classifier.forLabels and all the labels"
                                        .formatted(label));
                    }
                    return index;
                })
                .toArray();
    }

    /** Prepares to teach a decoder a text, which is cut into windows. Each window is one example. */
    public static FineTuning onText(Decoder model, String text, FineTuningOptions options) {
        Rows rows = model.windows("onText", text, Math.min(options.maxLength.orElse(128), model.positions()));
        TrainingSet examples = new SeparateExamples(
                rows,
                List.of(new long[0]),
                row -> rows.ids().get(row).length - 1,
                batch -> model.summedLoss(rows.inputs(batch)),
                model.placesPerPass());
        return new FineTuning(model, examples, List.of(), 8, 3, options);
    }

    /**
     * Prepares to teach an embedder that each anchor, such as a question, belongs with the positive at its index, and not with the other positives of its
     * batch. The loss is sentence-transformers' {@code MultipleNegativesRankingLoss}, but a text never counts against an anchor that it equals, or is
     * paired with in any example. Anchors get the {@link Embedder#queryPrompt}, and positives the {@link Embedder#documentPrompt}.
     */
    public static FineTuning onPairs(
            Embedder model, List<String> anchors, List<String> positives, FineTuningOptions options) {
        return onPairs(model, anchors, positives, List.of(), options);
    }

    /** As {@link #onPairs(Embedder, List, List, FineTuningOptions)}, where each anchor also has a negative: a text that is like its positive, but wrong. */
    public static FineTuning onPairs(
            Embedder model,
            List<String> anchors,
            List<String> positives,
            List<String> negatives,
            FineTuningOptions options) {
        if (anchors.isEmpty()
                || anchors.size() != positives.size()
                || !(negatives.isEmpty() || negatives.size() == anchors.size())) {
            throw new IllegalArgumentException(
                    "onPairs: got %d anchors, %d positives and %d negatives; pass at least one anchor, a positive for each, and a negative for each or for none"
                            .formatted(anchors.size(), positives.size(), negatives.size()));
        }
        int batchSize = Math.min(options.batchSize.orElse(32), anchors.size());
        int least = negatives.isEmpty() ? 2 : 1;
        if (batchSize < least || batchSize > MatchingPairs.MAX_BATCH_SIZE) {
            throw new IllegalArgumentException(
                    "onPairs: a batch would have %d pairs, whose positives are each other's negatives; pass from %d to %d in a batch"
                            .formatted(batchSize, least, MatchingPairs.MAX_BATCH_SIZE));
        }
        int maxLength = options.maxLength.orElse(512);
        MatchingPairs examples = new MatchingPairs(
                Stream.concat(
                                Stream.of(model.column(anchors, model.queryPrompt(), maxLength)),
                                Stream.of(positives, negatives)
                                        .filter(texts -> !texts.isEmpty())
                                        .map(texts -> model.column(texts, model.documentPrompt(), maxLength)))
                        .toList(),
                model.generator(),
                Pretrained.PLACES_PER_PASS);
        if (!examples.hasNegatives()) {
            throw new IllegalArgumentException(
                    "onPairs: each of the %d anchors matches every positive, which leaves nothing to learn; pass pairs of different texts"
                            .formatted(anchors.size()));
        }
        return new FineTuning(model, examples, List.of(), 32, 3, options);
    }

    /**
     * Prepares to teach a chat model the replies in some conversations, which go through its folder's template. The loss counts only the tokens of the
     * assistant's messages, and the one that ends each. A conversation that is too long loses its end, and is left out if no reply remains.
     *
     * @throws IllegalStateException if the model has no chat template
     */
    public static FineTuning onConversations(
            Decoder model, List<List<Message>> conversations, FineTuningOptions options) {
        Replies replies = replies("onConversations", model, conversations, options);
        TrainingSet examples = new SeparateExamples(
                replies.rows(),
                replies.places(),
                replies::count,
                batch -> summedLoss(model, replies, batch),
                model.placesPerPass());
        return new FineTuning(model, examples, List.of(), 8, 3, options);
    }

    /** Returns how badly a chat model predicts the replies in some conversations, in nats per token. Of the options, only the length applies. */
    public static double replyLoss(Decoder model, List<List<Message>> conversations, FineTuningOptions options) {
        Replies replies = replies("replyLoss", model, conversations, options);
        double total = 0;
        for (int[] batch : replies.rows().batches(model.placesPerPass())) {
            Pretrained.requireUninterrupted();
            try (var _ = MemoryScope.open();
                    var _ = Autograd.off()) {
                total += model.inEvaluationMode(() -> summedLoss(model, replies, batch))
                        .item();
            }
        }
        return total
                / (double) IntStream.range(0, replies.rows().size())
                        .mapToLong(replies::count)
                        .sum();
    }

    private static Replies replies(
            String operation, Decoder model, List<List<Message>> conversations, FineTuningOptions options) {
        return Replies.of(
                operation, model.encoder, conversations, Math.min(options.maxLength.orElse(1024), model.positions()));
    }

    private static Tensor summedLoss(Decoder model, Replies replies, int[] batch) {
        Layer head = Objects.requireNonNull(Layers.children(model).get(Family.LM_HEAD));
        return model.run(() -> replies.summedLoss(batch, model.body, head, model.placesPerPass()));
    }

    /**
     * Learns from the next batch, and returns its mean loss. Between steps the model is in evaluation mode.
     *
     * @throws ArithmeticException if the loss is not finite; the model is then as it was
     */
    public double step() {
        if (isFinished()) {
            throw new IllegalStateException(
                    "step: all %d steps are taken; check isFinished(), or pass more epochs".formatted(steps));
        }
        model.train();
        List<Layers.Attachment> recomputing = model.body.blocks().stream()
                .filter(_ -> options.savings.recompute())
                .map(block -> Layers.recompute(block.part()))
                .toList();
        try {
            double loss = backward(nextBatch());
            if (!Double.isFinite(loss)) {
                throw new ArithmeticException(
                        "the loss is %s at step %d; lower the learning rate, or use bf16 or f32 in place of f16"
                                .formatted(loss, steps + 1));
            }
            Gradients.clipNorm(optimizer.parameters(), 1);
            // A step that is skipped does not move the schedule on.
            lastRate = rate * schedule(losses.length).factor(steps - scaler.skippedSteps());
            scaler.step(optimizer);
            losses[steps++] = (float) loss;
            return loss;
        } finally {
            recomputing.forEach(Layers.Attachment::close);
            optimizer.zeroGrad();
            model.eval();
        }
    }

    private int[] nextBatch() {
        int first = steps % stepsPerEpoch * batchSize;
        if (first == 0 || order.length == 0) {
            Generator seeds = Generator.seeded(options.seed);
            for (int epoch = 0; epoch < steps / stepsPerEpoch; epoch++) {
                seeds.nextLong();
            }
            try (var _ = MemoryScope.open()) {
                order = Generator.seeded(seeds.nextLong())
                        .randperm(examples.size())
                        .toIntArray();
            }
        }
        return Arrays.copyOfRange(order, first, first + Math.min(batchSize, order.length - first));
    }

    private double backward(int[] batch) {
        try (var _ = Autograd.on()) {
            return examples.backward(batch, new TrainingSet.Passes() {
                @Override
                public Tensor forward(Supplier<Tensor> code) {
                    try (var _ = Autocast.to(options.precision, policy());
                            var _ = options.savings.narrowActivations()
                                    ? Autograd.narrowActivations()
                                    : Autograd.on()) {
                        return code.get();
                    }
                }

                @Override
                public void backward(Tensor loss) {
                    scaler.backward(loss);
                }
            });
        }
    }

    /** Naming the model's policy makes the run's precision override that policy's. */
    private Policy policy() {
        Policy callers = Autocast.current().policy();
        return callers.equals(Policy.standard()) ? model.policy() : callers;
    }

    /** Tells whether all the steps are taken. */
    public boolean isFinished() {
        return steps == losses.length;
    }

    /** Returns how many steps are taken. */
    public int steps() {
        return steps;
    }

    /** Returns how many steps the run has in all. */
    public int totalSteps() {
        return losses.length;
    }

    /** Returns the learning rate, the loss scale and the skipped steps, for a log. */
    public TrainingStatus status() {
        return TrainingStatus.of(optimizer, scaler);
    }

    /** Returns how many examples the steps so far have learned from, counting each once in every epoch. */
    public long examplesSeen() {
        return (long) (steps / stepsPerEpoch) * examples.size() + (long) (steps % stepsPerEpoch) * batchSize;
    }

    /** Returns the loss of every step so far. */
    public float[] losses() {
        return Arrays.copyOf(losses, steps);
    }

    /** Returns the learning rate of the last step, or 0 before this object has taken one. A classifier's new layers may have a higher one. */
    public double learningRate() {
        return lastRate;
    }

    /** Returns what the next loss will be multiplied by, which is 1 in any precision but f16. */
    public double lossScale() {
        return scaler.scale();
    }

    /** Returns how many of the steps so far have changed nothing, because a gradient was not finite. */
    public long skippedSteps() {
        return scaler.skippedSteps();
    }

    /** Returns how many of the texts or conversations were cut to fit. */
    public int truncated() {
        return examples.truncated();
    }

    /** Writes a checkpoint of the trained parameters and all else that {@link #resume} needs. {@link Pretrained#save} writes the model for use. */
    public void save(Path file) throws IOException {
        try (var _ = MemoryScope.open()) {
            Checkpoint.save(
                    file, parts(Tensor.of(losses())), checkpoint.metadata(steps, losses.length / stepsPerEpoch));
        }
    }

    /**
     * Goes on from a checkpoint, to the same bits as a run that never stopped. This run must have been made as that one
     * was, from the original model. If its options name no number of epochs, it takes the checkpoint's.
     *
     * @throws IOException naming what differs, if the checkpoint is of another model, other examples or other options
     */
    public void resume(Path file) throws IOException {
        FineTuningCheckpoint.Position saved = FineTuningCheckpoint.positionOf(file);
        // The default has not been the same in every release.
        int epochs = options.epochs.orElse(Math.max(saved.epochs(), 1));
        int total = stepsIn(epochs);
        // A run that got further has other settings, which loading names.
        int taken = Math.min(saved.step(), total);
        try (var _ = MemoryScope.open()) {
            Tensor curve = Tensor.zeros(taken);
            checkpoint.load(file, parts(curve), epochs);
            losses = Arrays.copyOf(curve.toFloatArray(), total);
        }
        optimizer.setSchedule(schedule(total));
        steps = taken;
        order = new int[0];
    }

    private Map<String, Stateful> parts(Tensor curve) {
        Set<Tensor> trained = Set.copyOf(optimizer.parameters());
        Stateful weights = () -> {
            Map<String, Tensor> state = model.state();
            Map<String, Tensor> parameters = model.namedParameters();
            parameters.values().retainAll(trained);
            state.keySet().retainAll(parameters.keySet());
            return state;
        };
        return Map.of(
                "model",
                weights,
                "optimizer",
                optimizer,
                "scaler",
                scaler,
                "random",
                model.generator(),
                "curve",
                () -> Map.of("losses", curve.detach()));
    }

    /** Frees the optimizer's state. The model lives on. */
    @Override
    public void close() {
        optimizer.free();
    }
}
