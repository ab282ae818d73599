package dev.mezzo.tensor;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Allocator;
import dev.mezzo.tensor.internal.ops.layout.Lending;
import dev.mezzo.tensor.internal.ops.layout.Transfer;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Lends the memory of tensors to a kernel of your own, for the length of a call. Immutable.
 *
 * {@snippet :
 * Tensor twice = Segments.lend()
 *         .reading(DType.F32, x)
 *         .producing(DType.F32, x.shape())
 *         .runInParallel(x.numel(), 1, (segments, from, to) -> {
 *             for (long i = from; i < to; i++) {
 *                 segments.get(1).setAtIndex(JAVA_FLOAT, i, 2 * segments.get(0).getAtIndex(JAVA_FLOAT, i));
 *             }
 *         })
 *         .getFirst();
 * }
 *
 * <p>The kernel gets one segment for each tensor, in the order in which they were named. A segment holds exactly the
 * tensor's elements, in row-major and native byte order. It is the tensor's own memory if that is contiguous and of the
 * dtype asked for, and else a copy. It works only on the thread that got it, and until the kernel returns: any other use
 * throws. A kernel has no gradient, so call it inside an {@link Operation}, which declares one.
 */
public final class Segments {
    /** The bytes that a {@linkplain #wrap wrapped} segment must have after its elements, since kernels read whole vectors. */
    public static final int PADDING = Allocator.SLACK;

    private static final Segments NONE = new Segments(List.of());

    private final List<Lending.Item> items;

    /** A share of a kernel's work. Its results should not depend on where the work was cut. */
    @FunctionalInterface
    public interface RangeKernel {
        /** Handles the items from {@code from} up to, and without, {@code to}. Each segment holds its whole tensor. */
        void run(List<MemorySegment> segments, long from, long to);
    }

    private Segments(List<Lending.Item> items) {
        this.items = items;
    }

    /** Starts a list of the tensors to lend. */
    public static Segments lend() {
        return NONE;
    }

    /** Adds a read-only segment for each tensor, with its elements as {@code dtype}. */
    public Segments reading(DType dtype, Tensor... tensors) {
        return with(Stream.of(tensors).map(tensor -> new Lending.Given(dtype, tensor, false)));
    }

    /** Adds a writable segment for each tensor. A copy is cast and written back. Autograd counts this as a write in place. */
    public Segments writing(DType dtype, Tensor... tensors) {
        return with(Stream.of(tensors).map(tensor -> new Lending.Given(dtype, tensor, true)));
    }

    /** Adds a writable segment for a new tensor. It is uninitialised, so the kernel must write every element. */
    public Segments producing(DType dtype, Shape shape) {
        return with(Stream.of(new Lending.Produced(dtype, shape)));
    }

    private Segments with(Stream<Lending.Item> more) {
        return new Segments(Stream.concat(items.stream(), more).toList());
    }

    /** Runs a kernel once on this thread, and returns the tensors that it produced. */
    public List<Tensor> run(Consumer<List<MemorySegment>> kernel) {
        Objects.requireNonNull(kernel, "lend: the kernel is null; pass one");
        return Lending.run(items, 1, 1, (segments, _, _) -> kernel.accept(segments));
    }

    /**
     * Shares {@code count} items of work among Mezzo's threads, and returns the tensors produced when all are done. If a
     * share throws, so does this, once the others have ended.
     *
     * @param cost about how many elements one item touches; little work stays on this thread
     */
    public List<Tensor> runInParallel(long count, long cost, RangeKernel kernel) {
        return Lending.run(items, count, cost, Objects.requireNonNull(kernel, "lend: the kernel is null; pass one"));
    }

    /**
     * Returns a tensor whose elements are the first bytes of a segment, in row-major and native byte order, without a copy.
     * The segment is native, is not of a confined arena, is aligned for the dtype, and has at least {@link #PADDING} bytes
     * after the elements. If it is read-only, so is the tensor.
     *
     * <p>Until the tensor, its views and any graph that saved it are freed, closing the arena throws {@link
     * IllegalStateException}. Autograd and fusion do not notice writes through the segment.
     */
    public static Tensor wrap(MemorySegment segment, DType dtype, long... shape) {
        return Transfer.wrap(segment, dtype, Shape.of(shape));
    }
}
