package dev.mezzo.models;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.Autograd;
import java.util.OptionalDouble;
import java.util.OptionalInt;

/** The settings of a {@link FineTuning}. Immutable. */
public final class FineTuningOptions {
    /** bf16 autocast and the seed 0. The other settings follow the task, as each method tells. */
    public static final FineTuningOptions DEFAULT = new FineTuningOptions(
            OptionalInt.empty(),
            OptionalInt.empty(),
            OptionalInt.empty(),
            OptionalDouble.empty(),
            DType.BF16,
            0,
            Savings.NONE);

    private static final int MAX_EPOCHS = 10_000;

    final OptionalInt epochs;
    final OptionalInt batchSize;
    final OptionalInt maxLength;
    final OptionalDouble learningRate;
    final DType precision;
    final long seed;
    final Savings savings;

    private FineTuningOptions(
            OptionalInt epochs,
            OptionalInt batchSize,
            OptionalInt maxLength,
            OptionalDouble learningRate,
            DType precision,
            long seed,
            Savings savings) {
        this.epochs = epochs;
        this.batchSize = batchSize;
        this.maxLength = maxLength;
        this.learningRate = learningRate;
        this.precision = precision;
        this.seed = seed;
        this.savings = savings;
    }

    /** Goes through the examples so many times. Without this it is once, or more often if they are few. */
    public FineTuningOptions withEpochs(int count) {
        return new FineTuningOptions(
                OptionalInt.of(within("withEpochs", count, MAX_EPOCHS)),
                batchSize,
                maxLength,
                learningRate,
                precision,
                seed,
                savings);
    }

    /** Learns from so many examples in a step, in place of 32 texts or pairs, or 8 windows or conversations. A large batch takes no more memory. */
    public FineTuningOptions withBatchSize(int examples) {
        return new FineTuningOptions(
                epochs,
                OptionalInt.of(within("withBatchSize", examples, Integer.MAX_VALUE)),
                maxLength,
                learningRate,
                precision,
                seed,
                savings);
    }

    /** Cuts texts to so many tokens in place of 512, conversations in place of 1024, or a text into windows of so many in place of 128. The model's own limit still holds. */
    public FineTuningOptions withMaxLength(int tokens) {
        return new FineTuningOptions(
                epochs,
                batchSize,
                OptionalInt.of(within("withMaxLength", tokens, Integer.MAX_VALUE)),
                learningRate,
                precision,
                seed,
                savings);
    }

    /** Sets AdamW's highest rate, in place of 1e-4, or 1e-3 with {@link Lora}. A classifier's new layers learn at 3e-3, or at this rate if it is higher. */
    public FineTuningOptions withLearningRate(double rate) {
        if (!(rate > 0 && rate <= 1)) {
            throw new IllegalArgumentException(
                    "withLearningRate: got %s; pass a rate above 0, up to 1".formatted(rate));
        }
        return new FineTuningOptions(epochs, batchSize, maxLength, OptionalDouble.of(rate), precision, seed, savings);
    }

    /** Sets what autocast lowers to: {@code BF16}, {@code F16}, {@code I8}, or {@code F32} for no autocast. */
    public FineTuningOptions withPrecision(DType dtype) {
        if (dtype != DType.F32 && dtype != DType.BF16 && dtype != DType.F16 && dtype != DType.I8) {
            throw new IllegalArgumentException("withPrecision: got %s; pass F32, BF16, F16 or I8".formatted(dtype));
        }
        return new FineTuningOptions(epochs, batchSize, maxLength, learningRate, dtype, seed, savings);
    }

    /** Decides the order of the examples, and dropout. */
    public FineTuningOptions withSeed(long value) {
        return new FineTuningOptions(epochs, batchSize, maxLength, learningRate, precision, value, savings);
    }

    /** Holds what is saved for backward in 8 bits, as {@link Autograd#narrowActivations} does, or not. */
    public FineTuningOptions withNarrowActivations(boolean narrow) {
        return withSavings(new Savings(narrow, savings.optimizerBits(), savings.recompute()));
    }

    /** Keeps AdamW's averages in 8 bits, or in the usual 32. */
    public FineTuningOptions withOptimizerBits(int bits) {

        return withSavings(new Savings(savings.narrowActivations(), bits, savings.recompute()));
    }

    /** Runs each block again in the backward pass in place of holding its values, as {@link Layers#recompute} does, or not. */
    public FineTuningOptions withRecompute(boolean recompute) {
        return withSavings(new Savings(savings.narrowActivations(), savings.optimizerBits(), recompute));
    }

    /** Sets all three ways to save memory at once. */
    public FineTuningOptions withSavings(Savings chosen) {
        return new FineTuningOptions(epochs, batchSize, maxLength, learningRate, precision, seed, chosen);
    }

    private static int within(String method, int value, int most) {
        if (value < 1 || value > most) {
            throw new IllegalArgumentException("%s: got %d; pass from 1 to %d".formatted(method, value, most));
        }
        return value;
    }
}
