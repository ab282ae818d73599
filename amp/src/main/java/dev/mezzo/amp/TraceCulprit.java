package dev.mezzo.amp;

import dev.mezzo.tensor.internal.hooks.Operations;
import java.util.Optional;

record TraceCulprit(String label, String layer, boolean backward, String finding, Optional<Rule> override)
        implements Trace.Culprit {
    @Override
    public String operation() {
        return Operations.nameOf(label);
    }

    @Override
    public Policy applyTo(Policy policy) {
        return override.map(rule -> policy.withUnchecked(label, rule)).orElse(policy);
    }

    @Override
    public String toString() {
        return "%s%s%s %s"
                .formatted(
                        backward ? "the gradient of " : "",
                        operation(),
                        layer.isEmpty() ? "" : " in layer " + layer,
                        finding);
    }
}
