package dev.mezzo.spark;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import java.io.Serial;
import java.io.Serializable;

/** How {@link DataParallel} trains. An immutable value. */
public final class DataParallelOptions implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    /** Batches of 32 under bf16 autocast, with gradients averaged at every step and sent in bf16. */
    public static final DataParallelOptions DEFAULT =
            new DataParallelOptions(32, DType.BF16, Policy.standard().toText(), DType.BF16, 1, 0.5, 0.6, 0);

    final int batchSize;
    final DType precision;
    final String policy;
    final DType updates;
    final int localSteps;
    final double outerRate;
    final double outerMomentum;
    final long seed;

    private DataParallelOptions(
            int batchSize,
            DType precision,
            String policy,
            DType updates,
            int localSteps,
            double outerRate,
            double outerMomentum,
            long seed) {
        this.batchSize = batchSize;
        this.precision = precision;
        this.policy = policy;
        this.updates = updates;
        this.localSteps = localSteps;
        this.outerRate = outerRate;
        this.outerMomentum = outerMomentum;
        this.seed = seed;
    }

    private static void require(boolean holds, String setting, Object value, String fix) {
        if (!holds) {
            throw new IllegalArgumentException(
                    "DataParallelOptions: %s cannot be %s; use %s".formatted(setting, value, fix));
        }
    }

    /** Sets how many examples a step learns from, over all partitions together. */
    public DataParallelOptions withBatchSize(int examples) {
        require(examples >= 1, "the batch size", examples, "1 or more");
        return new DataParallelOptions(
                examples, precision, policy, updates, localSteps, outerRate, outerMomentum, seed);
    }

    /** Sets what autocast lowers to: {@code BF16}, {@code F16} with loss scaling, {@code I8}, or {@code F32} for none. */
    public DataParallelOptions withPrecision(DType dtype) {
        require(
                dtype == DType.F32 || dtype == DType.BF16 || dtype == DType.F16 || dtype == DType.I8,
                "the precision",
                dtype,
                "F32, BF16, F16 or I8");
        return new DataParallelOptions(batchSize, dtype, policy, updates, localSteps, outerRate, outerMomentum, seed);
    }

    /** Sets autocast's policy, which is {@linkplain Policy#applyTo applied} to the model too, and the precision if it names one. */
    public DataParallelOptions withPolicy(Policy chosen) {
        return new DataParallelOptions(
                batchSize,
                chosen.precision().orElse(precision),
                chosen.toText(),
                updates,
                localSteps,
                outerRate,
                outerMomentum,
                seed);
    }

    /** Sets the dtype in which updates are sent: {@code F32}, {@code BF16}, or {@code I8} with a scale for every 256 values. The rounding error of an update is added to the next. */
    public DataParallelOptions withUpdatesIn(DType dtype) {
        require(
                dtype == DType.F32 || dtype == DType.BF16 || dtype == DType.I8,
                "the updates' dtype",
                dtype,
                "F32, BF16 or I8");
        return new DataParallelOptions(batchSize, precision, policy, dtype, localSteps, outerRate, outerMomentum, seed);
    }

    /** Sets how many steps each partition takes alone between exchanges. With 1, their gradients are averaged at every step. */
    public DataParallelOptions withLocalSteps(int steps) {
        require(steps >= 1, "the local steps", steps, "1 or more");
        return new DataParallelOptions(batchSize, precision, policy, updates, steps, outerRate, outerMomentum, seed);
    }

    /** Sets the Nesterov step that the driver takes along the mean of the local steps, 0.5 and 0.6 by default. With 1 and 0, it averages the weights. */
    public DataParallelOptions withOuterStep(double rate, double momentum) {
        require(rate > 0 && Double.isFinite(rate), "the outer rate", rate, "a rate above 0");
        require(momentum >= 0 && momentum < 1, "the outer momentum", momentum, "0 or more, and less than 1");
        return new DataParallelOptions(batchSize, precision, policy, updates, localSteps, rate, momentum, seed);
    }

    /** Sets the seed of the first weights, the batches and dropout. */
    public DataParallelOptions withSeed(long chosen) {
        return new DataParallelOptions(
                batchSize, precision, policy, updates, localSteps, outerRate, outerMomentum, chosen);
    }
}
