package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.internal.hooks.Hooks;
import dev.mezzo.tensor.internal.hooks.Recaster;
import java.util.Objects;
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
    private static final Settings OUTSIDE = new Settings(DType.F32, Policy.standard());

    private final @Nullable Recaster outer = Hooks.recaster();
    private final Chooser chooser;
    private boolean closed;

    /**
     * What a scope does, as a value that any thread may {@link #open}.
     *
     * @param dtype {@code F16} or {@code BF16}, or {@code F32} where autocast is off
     */
    public record Settings(DType dtype, Policy policy) {
        /** Checks the dtype. */
        public Settings {
            if (dtype != DType.F16 && dtype != DType.BF16 && dtype != DType.F32) {
                throw new IllegalArgumentException(
                        "Autocast: cannot autocast to %s; use F16 or BF16, or F32 to switch it off".formatted(dtype));
            }
            Objects.requireNonNull(policy, "Autocast: the policy is null");
        }

        /** Opens a scope with these settings on the calling thread. */
        public Autocast open() {
            return new Autocast(this);
        }

        boolean isOnIn(String layer) {
            return dtype != DType.F32 && !policy.excepts(layer);
        }

        Rule rule(String operation, String layer) {
            return isOnIn(layer) ? policy.rule(operation) : Rule.NEVER;
        }
    }

    /** Not a record: its identity tells apart nested scopes that have the same settings. */
    private static final class Chooser implements Recaster {
        private final Settings settings;

        Chooser(Settings settings) {
            this.settings = settings;
        }

        @Override
        public Recast choose(String operation, String layer, DType dtype, DType nominal) {
            return switch (settings.rule(operation, layer)) {
                case ALWAYS -> new Recast(settings.dtype(), nominal);
                case FOLLOW -> new Recast(dtype, nominal);
                case NEVER -> new Recast(nominal, nominal);
                case FP32 -> new Recast(DType.F32, DType.F32);
            };
        }
    }

    private Autocast(Settings settings) {
        chooser = new Chooser(settings);
        Hooks.setRecaster(chooser);
    }

    /**
     * Opens a scope that lowers to {@code F16} or {@code BF16}; {@code F32} is the same as {@link #off}. The policy is
     * that of the enclosing scope, or else the standard one.
     */
    public static Autocast to(DType dtype) {
        return to(dtype, current().policy());
    }

    /** As {@link #to(DType)}, under the given policy. */
    public static Autocast to(DType dtype, Policy policy) {
        return new Settings(dtype, policy).open();
    }

    /** Opens a scope in which the program runs as written, and lowered tensors are read as their nominal dtype. */
    public static Autocast off() {
        return to(DType.F32);
    }

    /** Returns the settings of this thread's innermost scope; outside any, {@code F32} and the standard policy. */
    public static Settings current() {
        return Hooks.recaster() instanceof Chooser innermost ? innermost.settings : OUTSIDE;
    }

    /** Restores the enclosing scope. Closing again does nothing. */
    @Override
    public void close() {
        if (closed) {
            return;
        }
        if (!chooser.equals(Hooks.recaster())) {
            throw new IllegalStateException(
                    "Autocast.close: closed out of order or on another thread; open each scope in a try-with-resources");
        }
        closed = true;
        Hooks.setRecaster(outer);
    }
}
