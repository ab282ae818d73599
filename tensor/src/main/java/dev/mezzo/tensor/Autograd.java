package dev.mezzo.tensor;

import dev.mezzo.tensor.internal.autograd.Backward;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Narrowing;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A stretch of code in which this thread records operations for gradients, or does not. Recording starts on. */
public final class Autograd implements AutoCloseable {
    private final Context context = Context.current();
    private final boolean before = context.recording;
    private final boolean keptBefore = context.keepsGraphs;
    private final @Nullable Narrowing narrowingBefore = context.narrowing;
    private final int depth = ++context.autogradDepth;
    private boolean closed;

    private Autograd(boolean recording) {
        context.recording = recording;
    }

    /** Stops recording until the result is closed, like PyTorch's {@code no_grad}. */
    public static Autograd off() {
        return new Autograd(false);
    }

    /** Records until the result is closed, like PyTorch's {@code enable_grad}. */
    public static Autograd on() {
        return new Autograd(true);
    }

    /**
     * Until the result is closed, backward passes on this thread leave the saved values in place, so that another pass can
     * go over the same graph. It is PyTorch's {@code retain_graph}, and does not change whether operations are recorded.
     */
    public static Autograd keepGraph() {
        Autograd scope = new Autograd(isOn());
        scope.context.keepsGraphs = true;
        return scope;
    }

    /**
     * Until the result is closed, what this thread's operations save for backward is held in 8 bits, as E4M3 with a scale
     * for every 128 values. Results do not change, and gradients get errors of a few percent. Tensors that were made before,
     * such as weights, stay exact, and so do those that losses, divisions and the like save.
     */
    public static Autograd narrowActivations() {
        Autograd scope = new Autograd(isOn());
        scope.context.narrowing = Objects.requireNonNullElseGet(scope.narrowingBefore, Narrowing::new);
        return scope;
    }

    /** Tells whether this thread records operations. */
    public static boolean isOn() {
        return Context.current().recording;
    }

    /** Runs one backward pass from several outputs, each with its gradient, and adds to the leaves' gradients. */
    public static void backward(List<Tensor> outputs, List<Tensor> gradients) {
        Backward.run(outputs, gradients);
    }

    /**
     * Returns the gradient of a one-element loss by each input, like {@code torch.autograd.grad}, and changes no
     * tensor's own gradient. An input may be the result of an operation. One that the loss does not depend on gets zeros.
     */
    public static List<Tensor> gradients(Tensor loss, List<Tensor> inputs) {
        return Backward.gradients(loss, List.copyOf(inputs));
    }

    /** As {@link #gradients(Tensor, List)}, from several outputs of any shape, each with its own gradient. */
    public static List<Tensor> gradients(List<Tensor> outputs, List<Tensor> ofOutputs, List<Tensor> inputs) {
        return Backward.gradients(outputs, ofOutputs, List.copyOf(inputs));
    }

    /**
     * Restores the setting from before. Closing again does nothing.
     *
     * @throws IllegalStateException on another thread, or while one opened inside this one is still open
     */
    @Override
    public void close() {
        if (closed) {
            return;
        }
        if (Context.current() != context || context.autogradDepth != depth) {
            throw new IllegalStateException(
                    "Autograd.close: closed out of order or on another thread; open it in a try-with-resources");
        }
        closed = true;
        context.autogradDepth--;
        context.recording = before;
        context.keepsGraphs = keptBefore;
        context.narrowing = narrowingBefore;
    }
}
