package dev.mezzo.amp;

import java.util.Optional;

record TraceCulprit(String operation, String layer, boolean backward, String finding, Optional<Rule> override)
        implements Trace.Culprit {
    @Override
    public Policy applyTo(Policy policy) {
        return override.map(rule -> policy.withUnchecked(operation, rule)).orElse(policy);
    }

    @Override
    public String toString() {
        return "%s%s%s %s"
                .formatted(
                        backward ? "the gradient of " : "",
                        operation,
                        layer.isEmpty() ? "" : " in layer " + layer,
                        finding);
    }
}
