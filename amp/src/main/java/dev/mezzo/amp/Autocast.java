package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.spi.Mode;
import dev.mezzo.tensor.spi.Recaster;

/**
 * A stretch of code in which a {@link Policy} picks the precision of each operation on this thread. Scopes nest.
 *
 * {@snippet :
 * try (var _ = Autocast.to(DType.BF16)) {
 *     loss = model.forward(inputs).crossEntropy(targets);
 * }
 * }
 */
public final class Autocast implements AutoCloseable {
    private final PolicyRecaster recaster;
    private final Mode.Change change;

    /** What a scope does, as an immutable value that any thread may {@link #open}. */
    public sealed interface Settings permits AutocastSettings {
        /** Returns {@code F16}, {@code BF16} or {@code I8}, or {@code F32} where autocast is off. */
        DType dtype();

        /** Returns the policy, which a scope opened inside inherits even where autocast is off. */
        Policy policy();

        /** Opens a scope with these settings on the calling thread. */
        Autocast open();
    }

    Autocast(AutocastSettings settings) {
        this.recaster = new PolicyRecaster(settings, PolicyRecaster.current());
        this.change = Recaster.CURRENT.set(recaster);
    }

    /**
     * Opens a scope that lowers to {@code F16} or {@code BF16}; {@code F32} is the same as {@link #off}. With {@code I8},
     * {@code linear} and {@code matmul} multiply in integers, forward and backward, and every tensor keeps its dtype. The policy is
     * that of the enclosing scope, or else the standard one.
     */
    public static Autocast to(DType dtype) {
        return to(dtype, current().policy());
    }

    /** As {@link #to(DType)}, under the given policy. */
    public static Autocast to(DType dtype, Policy policy) {
        return new AutocastSettings(dtype, policy).open();
    }

    /** As {@link #to(DType, Policy)}, with the {@linkplain Policy#precision precision} that the policy names. */
    public static Autocast to(Policy policy) {
        return to(
                policy.precision()
                        .orElseThrow(
                                () -> new IllegalArgumentException(
                                        "Autocast.to: the policy names no precision; pass one too, as in Autocast.to(DType.BF16, policy)")),
                policy);
    }

    /** Opens a scope in which the program runs as written, and lowered tensors are read as their nominal dtype. */
    public static Autocast off() {
        return to(DType.F32);
    }

    /** Returns the settings of this thread's innermost scope; outside any, {@code F32} and the standard policy. */
    public static Settings current() {
        return PolicyRecaster.current().settings;
    }

    /**
     * Restores the enclosing scope. Closing again does nothing.
     *
     * @throws IllegalStateException on another thread, or while a scope opened inside this one is still open
     * @throws IllegalArgumentException if the policy names a layer that none of the models which ran in this scope has
     */
    @Override
    public void close() {
        change.close();
        recaster.requirePathsMatched();
    }
}
