package dev.mezzo.core.internal;

import dev.mezzo.core.Shape;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Where a tensor's elements lie in its storage: a shape, a stride per dimension and an offset, all in elements.
 * Strides are never negative. Immutable; callers have checked the arguments.
 */
public final class Layout {
    private final Shape shape;
    private final long[] strides;
    private final long offset;
    private final boolean contiguous;
    private final long end;

    private Layout(Shape shape, long[] strides, long offset) {
        this.shape = shape;
        this.strides = strides;
        this.offset = shape.numel() == 0 ? 0 : offset;
        boolean rowMajor = true;
        long expected = 1;
        long last = offset;
        for (int dim = strides.length - 1; dim >= 0; dim--) {
            rowMajor &= shape.size(dim) == 1 || strides[dim] == expected;
            expected *= shape.size(dim);
            last += (shape.size(dim) - 1) * strides[dim];
        }
        this.contiguous = rowMajor || shape.numel() == 0;
        this.end = shape.numel() == 0 ? 0 : last + 1;
    }

    public static Layout contiguous(Shape shape) {
        return rowMajor(shape, 0);
    }

    /** Returns a layout without gaps whose dimensions lie in memory in the given order, outermost first. */
    public static Layout inOrder(Shape shape, int... order) {
        long[] strides = new long[order.length];
        long stride = 1;
        for (int place = order.length - 1; place >= 0; place--) {
            strides[order[place]] = stride;
            stride *= Math.max(shape.size(order[place]), 1);
        }
        return new Layout(shape, strides, 0);
    }

    /** Returns a layout without gaps for a shape of this rank, in this one's order in memory. A broadcast has none, and gives row-major order. */
    public Layout orderFor(Shape other) {
        if (contiguous && offset == 0 && shape.equals(other)) {
            return this;
        }
        return isInOrder() || overlapsItself() ? contiguous(other) : inOrder(other, memoryOrder());
    }

    private static Layout rowMajor(Shape shape, long offset) {
        long[] strides = new long[shape.rank()];
        long stride = 1;
        for (int dim = strides.length - 1; dim >= 0; dim--) {
            strides[dim] = stride;
            stride *= Math.max(shape.size(dim), 1);
        }
        return new Layout(shape, strides, offset);
    }

    public Shape shape() {
        return shape;
    }

    public int rank() {
        return strides.length;
    }

    public long size(int dim) {
        return shape.size(dim);
    }

    public long stride(int dim) {
        return strides[dim < 0 ? dim + strides.length : dim];
    }

    public long[] strides() {
        return strides.clone();
    }

    public long offset() {
        return offset;
    }

    /** Returns the number of elements that a storage needs to hold this layout. */
    public long end() {
        return end;
    }

    public boolean isContiguous() {
        return contiguous;
    }

    /** Tells whether all elements are one stored value. */
    public boolean isConstant() {
        return end - offset == 1;
    }

    /** Tells whether two elements share a place, as after {@link #expand}. */
    public boolean overlapsItself() {
        for (int dim = 0; dim < rank() && !contiguous; dim++) {
            if (strides[dim] == 0 && size(dim) > 1) {
                return true;
            }
        }
        return false;
    }

    public boolean sameElementsAs(Layout other) {
        return offset == other.offset && shape.equals(other.shape) && Arrays.equals(strides, other.strides);
    }

    /** Returns the place of the element that is {@code index}th in row-major order. */
    public long offsetOf(long index) {
        if (contiguous) {
            return offset + index;
        }
        long place = offset;
        long rest = index;
        for (int dim = strides.length - 1; dim > 0; dim--) {
            long size = shape.size(dim);
            long outer = quotient(rest, size);
            place += (rest - outer * size) * strides[dim];
            rest = outer;
        }
        return place + rest * strides[0];
    }

    /** Divides numbers that are not negative. Many CPUs take several times as long over 64 bits as over 32. */
    public static long quotient(long dividend, long divisor) {
        return (dividend | divisor) >>> 31 == 0 ? (int) dividend / (int) divisor : dividend / divisor;
    }

    public Layout permute(int... order) {
        long[] sizes = new long[order.length];
        long[] permuted = new long[order.length];
        for (int dim = 0; dim < order.length; dim++) {
            sizes[dim] = size(order[dim]);
            permuted[dim] = strides[order[dim]];
        }
        return new Layout(Shape.of(sizes), permuted, offset);
    }

    /** Returns the order of dimensions, outermost in memory first. */
    public int[] memoryOrder() {
        int[] order = new int[rank()];
        for (int dim = 0; dim < order.length; dim++) {
            int place = dim;
            for (; place > 0 && strides[order[place - 1]] < strides[dim]; place--) {
                order[place] = order[place - 1];
            }
            order[place] = dim;
        }
        return order;
    }

    /** Tells whether the dimensions that move through memory do so with the outermost first. */
    public boolean isInOrder() {
        long inner = 0;
        for (int dim = rank() - 1; dim >= 0 && !contiguous; dim--) {
            if (moves(dim) && strides[dim] < inner) {
                return false;
            }
            inner = moves(dim) ? strides[dim] : inner;
        }
        return true;
    }

    /** Returns the dimension whose elements lie closest together, or -1 if all elements are one. */
    public int fastestDim() {
        int fastest = -1;
        for (int dim = 0; dim < rank(); dim++) {
            fastest = moves(dim) && (fastest < 0 || strides[dim] <= strides[fastest]) ? dim : fastest;
        }
        return fastest;
    }

    /** Tells whether this could be a batch of images or sequences whose channels lie next to each other. */
    public boolean hasChannelsLast() {
        return rank() > 2 && fastestDim() == 1 && !isInOrder() && !overlapsItself();
    }

    private boolean moves(int dim) {
        return strides[dim] > 0 && size(dim) > 1;
    }

    /** Cuts a dimension into pieces of a size that divides it. It then counts the pieces, and a new last one runs along each. */
    public Layout inPieces(int dim, long size) {
        long[] sizes = Arrays.copyOf(shape.toArray(), rank() + 1);
        long[] steps = Arrays.copyOf(strides, rank() + 1);
        sizes[rank()] = size;
        steps[rank()] = strides[dim];
        sizes[dim] /= size;
        steps[dim] *= size;
        return new Layout(Shape.of(sizes), steps, offset);
    }

    public Layout slice(int dim, long start, long count, long step) {
        long[] stepped = strides.clone();
        stepped[dim] *= count > 1 ? step : 1;
        return new Layout(Shapes.with(shape, dim, count), stepped, offset + start * strides[dim]);
    }

    /** Broadcasts to {@code target} by giving the new and the stretched dimensions stride 0. */
    public Layout expand(Shape target) {
        if (shape.equals(target)) {
            return this;
        }
        long[] stretched = new long[target.rank()];
        for (int back = 1; back <= rank(); back++) {
            stretched[stretched.length - back] = size(-back) == 1 ? 0 : stride(-back);
        }
        return new Layout(target, stretched, offset);
    }

    /** Returns the same elements in the same order, in as few dimensions as the strides allow, and at least one. */
    public Layout merged() {
        return contiguous ? rowMajor(Shape.of(shape.numel()), offset) : mergedAlike(this)[0];
    }

    /** As {@link #merged}, for layouts of one shape that has several elements, merging only what all of them can. */
    public static Layout[] mergedAlike(Layout... layouts) {
        Shape shape = layouts[0].shape;
        long[] sizes = new long[shape.rank()];
        long[][] steps = new long[layouts.length][shape.rank()];
        int kept = 0;
        for (int dim = 0; dim < shape.rank(); dim++) {
            if (shape.size(dim) == 1) {
                continue;
            }
            boolean joins = kept > 0;
            for (int i = 0; i < layouts.length && joins; i++) {
                joins = steps[i][kept - 1] == layouts[i].strides[dim] * shape.size(dim);
            }
            if (joins) {
                sizes[kept - 1] *= shape.size(dim);
            } else {
                sizes[kept++] = shape.size(dim);
            }
            for (int i = 0; i < layouts.length; i++) {
                steps[i][kept - 1] = layouts[i].strides[dim];
            }
        }
        Shape fewer = Shape.of(Arrays.copyOf(sizes, kept));
        Layout[] merged = new Layout[layouts.length];
        for (int i = 0; i < layouts.length; i++) {
            merged[i] = new Layout(fewer, Arrays.copyOf(steps[i], kept), layouts[i].offset);
        }
        return merged;
    }

    /** Returns the same elements in the same order under another shape, or null if no strides describe that. */
    public @Nullable Layout reshape(Shape target) {
        if (contiguous) {
            return rowMajor(target, offset);
        }
        // Each merged dimension is an evenly spaced run, which the new dimensions must divide up exactly.
        Layout runs = merged();
        long[] steps = new long[target.rank()];
        int run = runs.rank() - 1;
        long used = 1;
        for (int dim = target.rank() - 1; dim >= 0; dim--) {
            if (used == runs.size(run) && run > 0) {
                run--;
                used = 1;
            }
            steps[dim] = used * runs.stride(run);
            used *= target.size(dim);
            if (runs.size(run) % used != 0) {
                return null;
            }
        }
        return new Layout(target, steps, offset);
    }
}
