package dev.mezzo.amp.search;

import dev.mezzo.amp.Policy;
import dev.mezzo.amp.Rule;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.internal.hooks.Operations;

/** An operation, by its label, in the layer that runs it. */
record Site(String label, String layer) {
    String operation() {
        return Operations.nameOf(label);
    }

    Policy keptWide(Policy policy, String path) {
        return Operations.builtIn().contains(label)
                ? policy.with(label, Rule.NEVER, path)
                : policy.with(Operation.named(operation()), Rule.NEVER, path);
    }
}
