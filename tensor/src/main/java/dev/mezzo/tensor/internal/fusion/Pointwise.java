package dev.mezzo.tensor.internal.fusion;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Allocator;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Elements;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.spi.Mode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Runs every formula and plain cast. It defers the result where fusing pays, and else runs the kernel. */
public final class Pointwise {
    /** Whether results stay deferred when their operation ends: in a fused region, and in its steps' gradient rules. */
    public static final Mode<Boolean> FUSING = new Mode<>(false);
    /** In a fused region, fewer elements than this are quicker to compute than to defer. */
    private static final long LEAST_IN_REGION = 1 << 12;

    /** Inside any operation, the steps are fused from this many elements on, where it costs a lone step next to nothing. */
    private static final long LEAST_IN_OPERATION = 1 << 17;

    private Pointwise() {}

    /** Returns a new tensor, to whose shape the inputs broadcast, in the order of the first that has that shape. The running operation holds them. */
    public static Handle of(Computation computation, DType dtype, Shape shape, Tensor... inputs) {
        for (Tensor input : inputs) {
            Layout layout = Handle.of(input).layout();
            if (layout.shape().equals(shape) && !layout.overlapsItself()) {
                return of(computation, dtype, layout.orderFor(shape), inputs);
            }
        }
        return of(computation, dtype, Layout.contiguous(shape), inputs);
    }

    public static Handle of(Computation computation, DType dtype, Layout layout, Tensor... inputs) {
        Context context = Context.current();
        long bytes = layout.end() * dtype.byteSize();
        // What could never be allocated is refused now, by the call that asked for it.
        if (!defers(context, layout.shape()) || bytes > Allocator.SHARED.limit()) {
            Handle out = Handle.empty(dtype, dtype, layout);
            write(out.operand(), computation, elementsOf(inputs));
            return out;
        }
        Elements result = new Elements(Storage.unallocated(bytes, context.owner()), layout, dtype, dtype, false);
        Deferred.define(result, computation, elementsOf(inputs));
        return new Handle(result, context);
    }

    /** Returns a copy, rounded to nearest, as a step that can be fused. */
    public static Handle cast(Handle x, DType target) {
        return of(Computation.cast(), target, x.shape(), x);
    }

    /** Changes a tensor's elements. It may be among the inputs only if the computation is single-pass arithmetic. */
    public static void into(Handle out, Computation computation, Tensor... inputs) {
        Elements[] arguments = elementsOf(inputs);

        if (!out.isDeferred() || !Deferred.redefine(out.liveElements(), computation, arguments)) {

            write(out.target(), computation, arguments);
        }
    }

    private static boolean defers(Context context, Shape shape) {
        return context.get(FUSING)
                ? shape.numel() >= LEAST_IN_REGION
                : shape.numel() >= LEAST_IN_OPERATION && context.isInsideOperation();
    }

    private static Elements[] elementsOf(Tensor[] inputs) {
        Elements[] elements = new Elements[inputs.length];
        for (int i = 0; i < inputs.length; i++) {
            elements[i] = Handle.of(inputs[i]).liveElements();
        }
        return elements;
    }

    private static void write(Operand out, Computation computation, Elements... inputs) {

        for (Elements input : inputs) {
            if (Deferred.giving(input, out.shape()) != null) {
                FusedPass.write(out, computation, inputs);
                return;
            }
        }
        computation.run(out, inputs);
    }

    /** As {@link #store(Iterable)}, and next to free if none is deferred. */
    public static void store(Handle[] tensors) {
        for (Handle tensor : tensors) {
            if (tensor.isDeferred()) {
                store(Arrays.asList(tensors));
            }
        }
    }

    /** Stores the values of those tensors that are deferred. The caller keeps them from being freed meanwhile. */
    public static void store(Iterable<? extends Tensor> tensors) {
        List<Storage> deferred = null;
        for (Tensor tensor : tensors) {
            if (Handle.of(tensor).isDeferred()) {
                deferred = deferred == null ? new ArrayList<>() : deferred;
                deferred.add(Handle.of(tensor).storage());
            }
        }
        if (deferred != null) {
            FusedPass.store(deferred);
        }
    }
}
