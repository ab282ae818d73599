package dev.mezzo.amp;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Observer.Event;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.Optional;

/** @param path where the override holds; empty for everywhere */
record TraceCulprit(
        OperationInfo info,
        String layer,
        boolean backward,
        String finding,
        Optional<Rule> override,
        Optional<LayerPattern> path)
        implements Trace.Culprit {
    /** Blames an operation that no rule would help. */
    static TraceCulprit of(Event event, String finding) {
        return new TraceCulprit(
                event.operation(), event.layer(), event.backward(), finding, Optional.empty(), Optional.empty());
    }

    /** Blames an operation, and ends the finding with the call that gives it a rule. */
    static TraceCulprit cured(
            OperationInfo info,
            String layer,
            boolean backward,
            String finding,
            Rule rule,
            Optional<LayerPattern> path) {
        String cure = "keep it in f32 with policy.with(%s, Rule.%s%s)"
                .formatted(
                        info.isBuiltIn() ? '"' + info.name() + '"' : info.name(),
                        rule,
                        path.map(within -> ", \"" + within + '"').orElse(""));
        return new TraceCulprit(info, layer, backward, finding + cure, Optional.of(rule), path);
    }

    /** NEVER would leave a tensor that the program itself made narrow as it is. */
    static Rule widening(Event event) {
        return event.inputs().stream().map(Tensor::nominalDtype).anyMatch(Diagnosis::isNarrow) ? Rule.FP32 : Rule.NEVER;
    }

    @Override
    public String operation() {
        return info.name();
    }

    @Override
    public Policy applyTo(Policy policy) {
        return override.map(rule -> new Policy(
                        path.isPresent()
                                ? policy.content.with(info.key(), rule, path.get())
                                : policy.content.with(info.key(), rule)))
                .orElse(policy);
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
