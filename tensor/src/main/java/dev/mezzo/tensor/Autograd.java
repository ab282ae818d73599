package dev.mezzo.tensor;

import dev.mezzo.tensor.internal.autograd.Backward;
import dev.mezzo.tensor.internal.saved.QuantizedValues;
import dev.mezzo.tensor.internal.saved.Recomputation;
import dev.mezzo.tensor.internal.saved.SavedValues;
import dev.mezzo.tensor.spi.Mode;
import dev.mezzo.tensor.spi.Modes;
import java.util.List;
import java.util.function.Supplier;

/** A stretch of code in which this thread records operations for gradients, or does not. Recording starts on. */
public final class Autograd implements AutoCloseable {
    private final Mode.Change change;

    private Autograd(Mode.Change change) {
        this.change = change;
    }

    /** Stops recording until the result is closed, like PyTorch's {@code no_grad}. */
    public static Autograd off() {
        return new Autograd(Modes.RECORDING.set(false));
    }

    /** Records until the result is closed, like PyTorch's {@code enable_grad}. */
    public static Autograd on() {
        return new Autograd(Modes.RECORDING.set(true));
    }

    /**
     * Until the result is closed, backward passes on this thread leave the saved values in place, so that another pass can
     * go over the same graph. It is PyTorch's {@code retain_graph}, and does not change whether operations are recorded.
     */
    public static Autograd keepGraph() {
        return new Autograd(Backward.KEEPS_GRAPH.set(true));
    }

    /**
     * Until the result is closed, what this thread's operations save for backward is held in 8 bits, as E4M3 with a scale
     * for every 128 values. Results do not change, and gradients get errors of a few percent. Tensors that were made before,
     * such as weights, stay exact, and so do those that losses, divisions and the like save.
     */
    public static Autograd narrowActivations() {
        return new Autograd(SavedValues.CURRENT.set(QuantizedValues.before(SavedValues.CURRENT.get())));
    }

    /**
     * Runs code without holding what it saves for backward, like {@code torch.utils.checkpoint}. The backward pass runs it
     * again, with the same random draws and the same autocast, so results and gradients keep their bits. The code runs in
     * a {@link MemoryScope} of its own, and what it writes to tensors from outside is written only once.
     */
    public static List<Tensor> recompute(Supplier<List<Tensor>> code) {
        return Recomputation.run(code);
    }

    /** Tells whether this thread records operations. */
    public static boolean isOn() {
        return Modes.RECORDING.get();
    }

    /** Runs one backward pass from several outputs, each with its gradient, and adds to the leaves' gradients. */
    public static void backward(List<Tensor> outputs, List<Tensor> gradients) {
        Backward.run(outputs, gradients);
    }

    /**
     * Returns the gradient of a one-element loss by each input, like {@code torch.autograd.grad}, and changes no
     * tensor's own gradient. An input may be the result of an operation. One that the loss does not depend on gets zeros.
     *
     * <p>While recording is on, the results have gradients themselves, and the graph keeps its saved values for that. Inside
     * {@link #off} they are plain values.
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
        change.close();
    }
}
