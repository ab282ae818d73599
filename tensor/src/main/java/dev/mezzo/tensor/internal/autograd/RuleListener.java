package dev.mezzo.tensor.internal.autograd;

import dev.mezzo.core.internal.Storage;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Elements;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.HandleListener;
import dev.mezzo.tensor.spi.Modes;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Follows a step's gradient rules. It serves them the saved values whose own handles have been freed, and stops a user's
 * rule from reading a tensor that it did not save and that is no longer as the forward pass saw it.
 */
final class RuleListener extends HandleListener {
    private final Step step;
    private final List<Tensor> gradients;
    private final long passStart;

    RuleListener(Modes modes, Step step, List<Tensor> gradients, long passStart) {
        super(modes);
        this.step = step;
        this.gradients = gradients;
        this.passStart = passStart;
    }

    boolean isNeeded() {
        return !step.operation.isBuiltIn() || step.saved.stream().anyMatch(value -> value.used() != value.held());
    }

    @Override
    protected Elements read(Handle handle, Elements own, boolean onlyWritten) {
        Storage storage = own.storage();
        if (!onlyWritten
                && storage.version() > step.time
                && storage.version() < passStart
                && !storage.isNewerThan(step.time)
                && gradients.stream().noneMatch(gradient -> Handle.of(gradient).storage() == storage)) {
            throw unsaved(handle, "changed in place");
        }
        return super.read(handle, own, onlyWritten);
    }

    @Override
    protected @Nullable Handle substitute(Handle freed) {
        for (Step.Saved value : step.saved) {
            if (value.used() == freed && value.held() != freed) {
                return value.held();
            }
        }
        Handle outer = super.substitute(freed);
        if (outer == null && !freed.storage().isNewerThan(step.time)) {
            throw unsaved(freed, "freed");
        }
        return outer;
    }

    private IllegalStateException unsaved(Handle handle, String fate) {
        return new IllegalStateException(
                "backward: the gradient rule of %s reads a tensor of shape %s that has been %s since the forward pass; list it, or a copy, among the rule's saved tensors, as in call.gradient(0, rule, saved)"
                        .formatted(step.operation, handle.shape(), fate));
    }
}
