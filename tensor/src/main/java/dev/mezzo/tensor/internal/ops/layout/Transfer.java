package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Allocator;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Elements;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import java.lang.foreign.MemorySegment;
import java.util.function.Function;
import java.util.function.IntFunction;

/** Copies elements between tensors and the caller's arrays and segments. */
public final class Transfer {
    private static final int MAX_ARRAY_LENGTH = Integer.MAX_VALUE - 8;

    private Transfer() {}

    /** Copies an array's elements; with no sizes given they make a vector. */
    public static Tensor fromArray(MemorySegment array, DType dtype, long... sizes) {
        return fromSegment(
                "of",
                array,
                dtype,
                sizes.length == 0 ? Shape.of(array.byteSize() / dtype.byteSize()) : Shape.of(sizes));
    }

    public static Tensor fromSegment(String operation, MemorySegment source, DType dtype, Shape shape) {
        requireSize(operation, source, dtype, shape);
        return Scope.call(() -> {
            Handle out = Handle.empty(dtype, shape);
            Copy.fromSegment(source, out.operand());
            return out;
        });
    }

    /** Returns a tensor that lies in the segment, if kernels can read it there safely. */
    public static Tensor wrap(MemorySegment segment, DType dtype, Shape shape) {
        if (!segment.isNative() || !segment.isAccessibleBy(Thread.ofVirtual().unstarted(() -> {}))) {
            throw new IllegalArgumentException(
                    "wrap: the segment is %s, which other threads' kernels cannot read in place; use a shared, automatic or global arena, or Tensor.copyOf"
                            .formatted(segment.isNative() ? "of a confined arena" : "on the Java heap"));
        }
        int width = dtype.byteSize();
        if (segment.address() % width != 0) {
            throw new IllegalArgumentException(
                    "wrap: the segment's address is no multiple of %d, the size of %s; pass an aligned one, or use Tensor.copyOf"
                            .formatted(width, dtype));
        }
        if (Math.floorDiv(segment.byteSize() - Allocator.SLACK, width) < shape.numel()) {
            throw new IllegalArgumentException(
                    "wrap: shape %s needs %d %s values and then %d bytes of padding, but the segment has %d bytes; make it longer, or use Tensor.copyOf"
                            .formatted(shape, shape.numel(), dtype, Allocator.SLACK, segment.byteSize()));
        }
        Context context = Context.current();
        Storage storage = Storage.wrapping(segment, shape.numel() * width);
        return new Handle(new Elements(storage, Layout.contiguous(shape), dtype, dtype, false), context);
    }

    public static Tensor fromBooleans(boolean[] values, long... sizes) {
        byte[] bytes = new byte[values.length];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) (values[i] ? 1 : 0);
        }
        return fromArray(MemorySegment.ofArray(bytes), DType.BOOL, sizes);
    }

    public static void toSegment(String operation, Tensor tensor, DType dtype, MemorySegment target) {
        requireSize(operation, target, dtype, tensor.shape());
        if (target.isReadOnly()) {
            throw new IllegalArgumentException("%s: the target is read-only; pass a writable one".formatted(operation));
        }
        try (var _ = Scope.open()) {
            Copy.toSegment(Handle.of(tensor).pin(operation).packed(dtype).operand(), target);
        }
    }

    public static <A> A toArray(
            String operation, Tensor tensor, DType dtype, IntFunction<A> allocate, Function<A, MemorySegment> wrap) {
        if (tensor.numel() > MAX_ARRAY_LENGTH) {
            throw new IllegalArgumentException(
                    "%s: shape %s has too many elements for an array; slice it, or use copyTo"
                            .formatted(operation, tensor.shape()));
        }
        A array = allocate.apply((int) tensor.numel());
        toSegment(operation, tensor, dtype, wrap.apply(array));
        return array;
    }

    public static boolean[] toBooleans(Tensor tensor) {
        byte[] bytes = toArray("toBooleanArray", tensor, DType.BOOL, byte[]::new, MemorySegment::ofArray);
        boolean[] values = new boolean[bytes.length];
        for (int i = 0; i < bytes.length; i++) {
            values[i] = bytes[i] != 0;
        }
        return values;
    }

    public static double item(Tensor tensor) {
        if (tensor.numel() != 1) {
            throw new IllegalArgumentException(
                    "item: shape %s is not one element; reduce it, or use toDoubleArray()".formatted(tensor.shape()));
        }
        return toArray("item", tensor, DType.F64, double[]::new, MemorySegment::ofArray)[0];
    }

    private static void requireSize(String operation, MemorySegment segment, DType dtype, Shape shape) {
        if (segment.byteSize() != shape.numel() * dtype.byteSize()) {
            throw new IllegalArgumentException(
                    "%s: shape %s needs %d %s values (%d bytes), but there are %d (%d bytes); make them agree"
                            .formatted(
                                    operation,
                                    shape,
                                    shape.numel(),
                                    dtype,
                                    shape.numel() * dtype.byteSize(),
                                    segment.byteSize() / dtype.byteSize(),
                                    segment.byteSize()));
        }
    }
}
