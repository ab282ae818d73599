package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.internal.hooks.Interceptors;
import dev.mezzo.tensor.internal.intercept.Recaster;
import java.util.Objects;

/** What an autocast scope does to each argument of an operation. */
record AutocastSettings(DType dtype, Policy policy) implements Autocast.Settings {
    private static final AutocastSettings OUTSIDE = new AutocastSettings(DType.F32, Policy.standard());

    AutocastSettings {
        requirePrecision(dtype);
        Objects.requireNonNull(policy, "Autocast: the policy is null");
    }

    static DType requirePrecision(DType dtype) {
        if (dtype != DType.F16 && dtype != DType.BF16 && dtype != DType.F32) {
            throw new IllegalArgumentException(
                    "Autocast: cannot autocast to %s; use F16 or BF16, or F32 to switch it off".formatted(dtype));
        }
        return dtype;
    }

    static AutocastSettings current() {
        return Interceptors.recaster() instanceof Chooser innermost ? innermost.settings() : OUTSIDE;
    }

    @Override
    public Autocast open() {
        if (Interceptors.recaster() instanceof Chooser outer
                && outer.settings().policy.equals(policy)) {
            return new Autocast(new Chooser(outer.unused), () -> {});
        }
        UnusedPaths unused = new UnusedPaths(policy);
        return new Autocast(new Chooser(unused), unused::report);
    }

    boolean isOnIn(String layer) {
        return dtype != DType.F32 && !policy.content.excepts(path -> path.coversRunning(layer));
    }

    Rule rule(String operation, String layer) {
        return isOnIn(layer) ? policy.content.rule(operation, path -> path.coversRunning(layer)) : Rule.NEVER;
    }

    /** One per scope: its identity tells apart nested scopes that have the same settings. */
    private final class Chooser implements Recaster {
        private final UnusedPaths unused;

        Chooser(UnusedPaths unused) {
            this.unused = unused;
        }

        AutocastSettings settings() {
            return AutocastSettings.this;
        }

        @Override
        public Recast choose(String operation, String layer, DType given, DType nominal, boolean losesNumber) {
            unused.noteRunning(layer);
            return switch (rule(operation, layer)) {
                case ALWAYS -> new Recast(dtype, nominal);
                case FOLLOW -> new Recast(losesNumber ? nominal : given, nominal);
                case NEVER -> new Recast(nominal, nominal);
                case FP32 -> new Recast(DType.F32, DType.F32);
            };
        }
    }
}
