package dev.mezzo.amp.search;

import dev.mezzo.amp.Policy;
import dev.mezzo.amp.Rule;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.spi.OperationInfo;

/** An operation in the layer that runs it. */
record OperationSite(OperationInfo operation, String layer) {
    Policy keptWide(Policy policy, String path) {
        return operation.isBuiltIn()
                ? policy.with(operation.name(), Rule.NEVER, path)
                : policy.with(Operation.named(operation.name()), Rule.NEVER, path);
    }
}
