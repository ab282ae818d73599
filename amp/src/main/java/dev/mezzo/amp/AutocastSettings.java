package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.internal.hooks.Interceptors;
import dev.mezzo.tensor.internal.intercept.Recaster;
import java.util.Objects;

/** What an autocast scope does to each argument of an operation. */
record AutocastSettings(DType dtype, Policy policy) implements Autocast.Settings {
    private static final AutocastSettings OUTSIDE = new AutocastSettings(DType.F32, Policy.standard());

    AutocastSettings {
        if (dtype != DType.F16 && dtype != DType.BF16 && dtype != DType.F32) {
            throw new IllegalArgumentException(
                    "Autocast: cannot autocast to %s; use F16 or BF16, or F32 to switch it off".formatted(dtype));
        }
        Objects.requireNonNull(policy, "Autocast: the policy is null");
    }

    static AutocastSettings current() {
        return Interceptors.recaster() instanceof Chooser innermost ? innermost.settings() : OUTSIDE;
    }

    @Override
    public Autocast open() {
        return new Autocast(new Chooser());
    }

    boolean isOnIn(String layer) {
        return dtype != DType.F32 && !policy.excepts(layer);
    }

    Rule rule(String operation, String layer) {
        return isOnIn(layer) ? policy.ruleOfLabel(operation) : Rule.NEVER;
    }

    /** One per scope: its identity tells apart nested scopes that have the same settings. */
    private final class Chooser implements Recaster {
        AutocastSettings settings() {
            return AutocastSettings.this;
        }

        @Override
        public Recast choose(String operation, String layer, DType given, DType nominal, boolean losesNumber) {
            return switch (rule(operation, layer)) {
                case ALWAYS -> new Recast(dtype, nominal);
                case FOLLOW -> new Recast(losesNumber ? nominal : given, nominal);
                case NEVER -> new Recast(nominal, nominal);
                case FP32 -> new Recast(DType.F32, DType.F32);
            };
        }
    }
}
