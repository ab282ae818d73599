package dev.mezzo.tensor;

import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.dispatch.Invocation;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * An operation with its own forward and gradient, which autocast and the trace treat as they do the built-in ones.
 *
 * {@snippet :
 * static final Operation CUBE = Operation.named("cube");
 *
 * static Tensor cube(Tensor input) {
 *     return CUBE.apply(call -> {
 *         Tensor x = call.argument(0);
 *         call.gradient(0, dy -> dy.mul(x).mul(x).mul(3), x);
 *         return x.mul(x).mul(x);
 *     }, input);
 * }
 * }
 *
 * <p>Forward and gradient run in a memory scope of their own, with autocast and recording off. A trace with numeric
 * checks runs them a second time in f32, so they should have no side effects. For a gradient of a gradient, the
 * rule runs again with recording on. It must then be written in tensor operations, on saved arguments and results.
 */
public sealed interface Operation permits Definition {
    /** Defines an operation. Policies and traces know it by this name, and keep it apart from a built-in one of that name. */
    static Operation named(String name) {
        return Definition.custom(name);
    }

    /** Returns the name that policies and traces know it by. */
    String name();

    /** Runs {@code forward} on the arguments, and records the gradients that it declares. */
    Tensor apply(Function<Call, Tensor> forward, Tensor... arguments);

    /** As {@link #apply}, with several results. Declare the gradients with {@link Call#gradients}. */
    List<Tensor> applyMany(Function<Call, List<Tensor>> forward, Tensor... arguments);

    /**
     * One application of an operation. A gradient may have any floating dtype, and any shape that its argument
     * broadcasts to: it is summed and cast to fit. Every tensor that a rule uses must be listed as {@code saved}; the graph then holds it, even if it was made outside and its scope closes. Under a loss scaler, a rule sees scaled gradients.
     */
    sealed interface Call permits Invocation {
        /** Returns an argument, in the dtype that autocast chose for it. */
        Tensor argument(int index);

        /** Tells whether a backward pass will want this argument's gradient. */
        boolean needsGradient(int index);

        /** Declares how an argument's gradient follows from that of the first result. Unless needed, nothing is saved. */
        void gradient(int index, UnaryOperator<Tensor> rule, Tensor... saved);

        /** Declares one rule from the gradients of all results to those of all arguments, null where there is none. */
        void gradients(Function<List<Tensor>, List<@Nullable Tensor>> rule, Tensor... saved);
    }
}
