package dev.mezzo.tensor.spi;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Sees each operation that a thread runs, forward and backward. What it computes itself is not recast or recorded. */
public interface Observer {
    /** This thread's observer, if any. It does not see the operations that another operation calls. */
    Mode<@Nullable Observer> CURRENT = new Mode<>(null);
    /**
     * An operation that has just run. Its tensors are valid during {@link #observe} only.
     *
     * @param inputs forward, the arguments as given; backward, the results' gradients and then the saved values
     * @param readAs the dtypes that the leading inputs were read as
     * @param multiplyAdds those of its matrix products, convolutions and attention, by their shapes
     * @param inF32 works out the results again with f32 in place of the half types, from leading inputs like these
     */
    record Event(
            OperationInfo operation,
            String layer,
            boolean backward,
            List<Tensor> inputs,
            List<DType> readAs,
            List<Tensor> results,
            long multiplyAdds,
            UnaryOperator<List<Tensor>> inF32) {
        /** Returns the results of the same inputs in f32. */
        public List<Tensor> unrounded() {
            return inF32.apply(inputs.subList(0, readAs.size()));
        }
    }

    /** Tells that some work starts. Unless it throws, {@link #observe} follows, or {@link #end} if it is no operation. */
    default void begin(String work, String layer, boolean backward) {}

    /** Tells that work of the runtime's own has ended, such as adding to a leaf's gradient. */
    default void end() {}

    /** Shows the arguments of an in-place operation while they still hold their old values. */
    default void beforeWrite(List<Tensor> arguments) {}

    void observe(Event event);
}
