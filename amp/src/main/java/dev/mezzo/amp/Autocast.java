package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.internal.hooks.Hooks;
import dev.mezzo.tensor.internal.hooks.Recaster;
import org.jspecify.annotations.Nullable;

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
    private final DType dtype;
    private final Policy policy;
    private final @Nullable Recaster outer = Hooks.recaster();
    private final Recaster recaster = this::choose;
    private boolean closed;

    private Autocast(DType dtype, Policy policy) {
        this.dtype = dtype;
        this.policy = policy;
        Hooks.setRecaster(recaster);
    }

    /** Opens a scope that lowers to {@code F16} or {@code BF16}. {@code F32} is the same as {@link #off}. */
    public static Autocast to(DType dtype) {
        if (dtype != DType.F16 && dtype != DType.BF16 && dtype != DType.F32) {
            throw new IllegalArgumentException(
                    "Autocast.to: cannot autocast to %s; use F16 or BF16, or F32 to switch it off".formatted(dtype));
        }
        return new Autocast(dtype, Policy.standard());
    }

    /** Opens a scope in which the program runs as written, and lowered tensors are read as their nominal dtype. */
    public static Autocast off() {
        return to(DType.F32);
    }

    private Recaster.Recast choose(String operation, DType actual, DType nominal) {
        return switch (dtype == DType.F32 ? Rule.NEVER : policy.rule(operation)) {
            case ALWAYS -> new Recaster.Recast(dtype, nominal);
            case FOLLOW -> new Recaster.Recast(actual, nominal);
            case NEVER -> new Recaster.Recast(nominal, nominal);
            case FP32 -> new Recaster.Recast(DType.F32, DType.F32);
        };
    }

    /** Restores the enclosing scope. Closing again does nothing. */
    @Override
    public void close() {
        if (closed) {
            return;
        }
        if (!recaster.equals(Hooks.recaster())) {
            throw new IllegalStateException(
                    "Autocast.close: closed out of order or on another thread; open each scope in a try-with-resources");
        }
        closed = true;
        Hooks.setRecaster(outer);
    }
}
