package dev.mezzo.tensor.internal.autograd;

import dev.mezzo.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Fills in the gradients of some of an operation's arguments, given those of its results. */
public interface GradientRule {
    void apply(List<Tensor> ofResults, @Nullable Tensor[] ofArguments);
}
