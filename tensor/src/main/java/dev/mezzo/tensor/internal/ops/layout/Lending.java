package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.tensor.Segments.RangeKernel;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.spi.Modes;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.UndeclaredThrowableException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Runs a user's kernel on segments over tensors. Private handles keep the memory, as they do for an operation. */
public final class Lending {
    private static final String NAME = "lend";

    /** What one of the kernel's segments stands for. */
    public sealed interface Item {}

    public record Given(DType dtype, Tensor tensor, boolean written) implements Item {}

    public record Produced(DType dtype, Shape shape) implements Item {}

    /** A tensor that the kernel changes, and what the kernel sees of it: the same handle, or a copy. */
    private record Written(Handle own, Handle lent) {}

    private Lending() {}

    public static List<Tensor> run(List<Item> items, long count, long cost, RangeKernel kernel) {
        if (count < 0 || count > Long.MAX_VALUE >> 13 || cost < 1) {
            throw new IllegalArgumentException(
                    "lend: cannot share %d items of cost %d; pass a count from 0 to below 2^50, and a cost of 1 or more"
                            .formatted(count, cost));
        }
        Context context = Context.current();
        requireNoLostGradient(items, context);
        try (Scope scope = new Scope(context)) {
            List<MemorySegment> memory = new ArrayList<>();
            List<Written> written = new ArrayList<>();
            List<Tensor> produced = new ArrayList<>();
            for (Item item : items) {
                switch (item) {
                    case Produced(DType dtype, Shape shape) -> {
                        produced.add(Handle.empty(dtype, shape));
                        memory.add(memoryOf(Handle.of(produced.getLast())));
                    }
                    case Given given
                    when given.written -> {
                        written.add(forWriting(given, context));
                        memory.add(memoryOf(written.getLast().lent));
                    }
                    case Given given ->
                        memory.add(memoryOf(Handle.of(given.tensor).pin(NAME).packed(given.dtype))
                                .asReadOnly());
                }
            }
            try {
                share(memory, count, cost, kernel);
                written.stream()
                        .filter(tensor -> tensor.lent != tensor.own)
                        .forEach(tensor -> Copy.cast(tensor.lent.operand(), tensor.own.target()));
            } finally {
                written.forEach(tensor -> tensor.own.storage().markChanged());
            }
            return scope.passAll(produced);
        }
    }

    private static void requireNoLostGradient(List<Item> items, Context context) {
        boolean writes = false;
        boolean tracked = false;
        for (Item item : items) {
            writes |= !(item instanceof Given given) || given.written;
            tracked |= item instanceof Given given && Handle.of(given.tensor).node != null;
        }
        if (writes && tracked && context.get(Modes.RECORDING)) {
            throw new IllegalStateException(
                    "lend: a tensor requires a gradient, and a kernel has none; run it inside an"
                            + " Operation or Autograd.off(), and for second gradients write the rule in tensor operations");
        }
    }

    private static Written forWriting(Given given, Context context) {
        Handle own = Handle.of(given.tensor).pin(NAME, context, true);
        if (own.layout().overlapsItself() || own.isRecast()) {
            throw new IllegalArgumentException(
                    "lend: the tensor of shape %s is expanded or recast, so its elements are not its own; write to a copy()"
                            .formatted(own.shape()));
        }
        own.storage().beforeWrite();
        return new Written(own, own.packed(given.dtype));
    }

    /** Asking for the address works out a deferred tensor, and unpacks a packed one. */
    private static MemorySegment memoryOf(Handle contiguous) {
        return Raw.ALL.asSlice(
                contiguous.operand().address(0),
                contiguous.numel() * contiguous.dtype().byteSize());
    }

    private static void share(List<MemorySegment> memory, long count, long cost, RangeKernel kernel) {
        AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
        Workers.split(count, cost, (from, to, _) -> {
            // A confined arena for each share closes a thousand times faster than one shared arena.
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment[] segments = new MemorySegment[memory.size()];
                for (int i = 0; i < segments.length; i++) {
                    segments[i] = memory.get(i).reinterpret(arena, null);
                }
                kernel.run(List.of(segments), from, to);
            } catch (Throwable e) {
                // Other languages throw checked exceptions freely, and the workers expect none.
                failure.compareAndSet(null, e);
            }
        });
        switch (failure.get()) {
            case null -> {}
            case RuntimeException e -> throw e;
            case Error e -> throw e;
            case Throwable e -> throw new UndeclaredThrowableException(e);
        }
    }
}
