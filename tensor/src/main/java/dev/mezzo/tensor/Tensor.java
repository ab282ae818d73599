package dev.mezzo.tensor;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.tensor.internal.autograd.Backward;
import dev.mezzo.tensor.internal.autograd.Leaf;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import dev.mezzo.tensor.internal.ops.layout.EdgePadding;
import dev.mezzo.tensor.internal.ops.layout.Factories;
import dev.mezzo.tensor.internal.ops.layout.Joining;
import dev.mezzo.tensor.internal.ops.layout.Lookup;
import dev.mezzo.tensor.internal.ops.layout.PadsAndRepeats;
import dev.mezzo.tensor.internal.ops.layout.Rearrangements;
import dev.mezzo.tensor.internal.ops.layout.Splitting;
import dev.mezzo.tensor.internal.ops.layout.SubscriptAccess;
import dev.mezzo.tensor.internal.ops.layout.Transfer;
import dev.mezzo.tensor.internal.ops.layout.Views;
import dev.mezzo.tensor.internal.ops.nn.BatchNorms;
import dev.mezzo.tensor.internal.ops.nn.ComposedLosses;
import dev.mezzo.tensor.internal.ops.nn.CrossEntropies;
import dev.mezzo.tensor.internal.ops.nn.Dropouts;
import dev.mezzo.tensor.internal.ops.nn.GroupNorms;
import dev.mezzo.tensor.internal.ops.nn.Norms;
import dev.mezzo.tensor.internal.ops.nn.PointwiseLosses;
import dev.mezzo.tensor.internal.ops.nn.Pooling;
import dev.mezzo.tensor.internal.ops.nn.Resizing;
import dev.mezzo.tensor.internal.ops.nn.RotaryEmbeddings;
import dev.mezzo.tensor.internal.ops.nn.SequencePooling;
import dev.mezzo.tensor.internal.ops.nn.Softmaxes;
import dev.mezzo.tensor.internal.ops.pointwise.Angles;
import dev.mezzo.tensor.internal.ops.pointwise.Arithmetic;
import dev.mezzo.tensor.internal.ops.pointwise.Comparison;
import dev.mezzo.tensor.internal.ops.pointwise.Formulas;
import dev.mezzo.tensor.internal.ops.pointwise.InPlace;
import dev.mezzo.tensor.internal.ops.pointwise.Rectifiers;
import dev.mezzo.tensor.internal.ops.pointwise.Selection;
import dev.mezzo.tensor.internal.ops.pointwise.Unary;
import dev.mezzo.tensor.internal.ops.reduce.Einsum;
import dev.mezzo.tensor.internal.ops.reduce.ElementProducts;
import dev.mezzo.tensor.internal.ops.reduce.Linears;
import dev.mezzo.tensor.internal.ops.reduce.Magnitudes;
import dev.mezzo.tensor.internal.ops.reduce.Products;
import dev.mezzo.tensor.internal.ops.reduce.Ranking;
import dev.mezzo.tensor.internal.ops.reduce.Reductions;
import dev.mezzo.tensor.internal.ops.reduce.RunningSums;
import dev.mezzo.tensor.internal.ops.reduce.Searches;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * A handle on an n-dimensional array in off-heap memory. Names, broadcasting and promotion are PyTorch's.
 *
 * <p>Every result is a new handle, which belongs to the innermost {@link MemoryScope} open on the calling thread. A
 * dimension may be negative, counting from the end. Half-precision operands are widened, computed in f32 and rounded
 * once; a Java number counts as f32, or as f64 beside f64, and does not widen the result. Any number of threads may
 * read one tensor.
 *
 * <ul>
 *   <li>A <em>view</em> shares its elements with its base, so a write to one shows in the other.
 *   <li>Comparisons and logic give {@code BOOL} tensors. Indices are integer tensors that count from 0.
 *   <li>A reduction that is given no dimensions takes them all. Sums are pairwise, in f32 or wider.
 *   <li>{@code add}, {@code sub}, {@code mul}, {@code div} and {@code sqrt} are correctly rounded. Other functions state
 *       their error in f32; narrower dtypes round that result.
 *   <li>A method that ends in {@code InPlace} writes to this tensor and returns it. It is not differentiated, so
 *       operands that require gradients need {@link Autograd#off}.
 *   <li>{@code equals} compares handles, and {@link #eq(Tensor)} elements.
 * </ul>
 *
 * <p>Bad arguments throw {@link IllegalArgumentException}, an index out of range {@link IndexOutOfBoundsException},
 * and the use of a freed tensor's elements {@link IllegalStateException}.
 */
public sealed interface Tensor permits Handle {
    // Factories

    /** Copies values into an f32 tensor, in row-major order. With no shape they make a vector. */
    static Tensor of(float[] values, long... shape) {
        return Transfer.fromArray(MemorySegment.ofArray(values), DType.F32, shape);
    }

    /** Copies values into an f64 tensor, in row-major order. With no shape they make a vector. */
    static Tensor of(double[] values, long... shape) {
        return Transfer.fromArray(MemorySegment.ofArray(values), DType.F64, shape);
    }

    /** Copies values into an i64 tensor, in row-major order. With no shape they make a vector. */
    static Tensor of(long[] values, long... shape) {
        return Transfer.fromArray(MemorySegment.ofArray(values), DType.I64, shape);
    }

    /** Copies values into an i32 tensor, in row-major order. With no shape they make a vector. */
    static Tensor of(int[] values, long... shape) {
        return Transfer.fromArray(MemorySegment.ofArray(values), DType.I32, shape);
    }

    /** Copies values into a boolean tensor, in row-major order. With no shape they make a vector. */
    static Tensor of(boolean[] values, long... shape) {
        return Transfer.fromBooleans(values, shape);
    }

    /**
     * Copies the raw bits of elements, in row-major and native byte order. The segment has exactly their size; wrap an
     * array or a buffer with {@link MemorySegment#ofArray(short[])} or {@link MemorySegment#ofBuffer}. With no shape
     * the result is 0-d.
     */
    static Tensor copyOf(MemorySegment bits, DType dtype, long... shape) {
        return Transfer.fromSegment("copyOf", bits, dtype, Shape.of(shape));
    }

    /** Returns a 0-d f32 tensor. */
    static Tensor scalar(float value) {
        return scalar(value, DType.F32);
    }

    /** Returns a 0-d f64 tensor. For f32, pass a {@code float}. */
    static Tensor scalar(double value) {
        return scalar(value, DType.F64);
    }

    /** Returns a 0-d i64 tensor. */
    static Tensor scalar(long value) {
        return scalar(value, DType.I64);
    }

    /** Returns a 0-d tensor of the given dtype. */
    static Tensor scalar(double value, DType dtype) {
        return Factories.scalar(value, dtype);
    }

    /** As {@link #scalar(double, DType)}, with an integer, which is cast as an i64 is. */
    static Tensor scalar(long value, DType dtype) {
        return Factories.scalar(value, dtype);
    }

    /** Returns f32 zeros. */
    static Tensor zeros(long... shape) {
        return zeros(DType.F32, shape);
    }

    /** Returns zeros of the given dtype. */
    static Tensor zeros(DType dtype, long... shape) {
        return Handle.zeros(dtype, Shape.of(shape));
    }

    /** Returns f32 ones. */
    static Tensor ones(long... shape) {
        return ones(DType.F32, shape);
    }

    /** Returns ones of the given dtype. */
    static Tensor ones(DType dtype, long... shape) {
        return full(1, dtype, shape);
    }

    /** Returns a tensor whose every element is {@code value}. */
    static Tensor full(double value, DType dtype, long... shape) {
        return Factories.full(value, dtype, Shape.of(shape));
    }

    /** As {@link #full(double, DType, long...)}, with an integer, which is cast as an i64 is. */
    static Tensor full(long value, DType dtype, long... shape) {
        return Factories.full(value, dtype, Shape.of(shape));
    }

    /** Returns an identity matrix. */
    static Tensor eye(long size, DType dtype) {
        return Factories.eye(size, dtype);
    }

    /** Returns the i64 numbers from 0 up to, and without, {@code end}. */
    static Tensor arange(long end) {
        return arange(0, end, 1, DType.I64);
    }

    /** Returns {@code start + i * step} up to, and without, {@code end}, computed in i64 and rounded once. */
    static Tensor arange(long start, long end, long step, DType dtype) {
        return Scope.call(() -> arange(scalar(start), scalar(end), scalar(step), dtype));
    }

    /** Returns {@code start + i * step} up to, and without, {@code end}, computed in f64 and rounded once. */
    static Tensor arange(double start, double end, double step, DType dtype) {
        return Scope.call(() -> arange(scalar(start), scalar(end), scalar(step), dtype));
    }

    /** As {@link #arange(double, double, double, DType)}, with 0-d tensors for bounds. */
    static Tensor arange(Tensor start, Tensor end, Tensor step, DType dtype) {
        return Factories.arange(start, end, step, dtype);
    }

    /** Returns {@code count} evenly spaced values, both ends included, computed in f64 and rounded once. */
    static Tensor linspace(double start, double end, long count, DType dtype) {
        return Scope.call(() -> linspace(scalar(start), scalar(end), count, dtype));
    }

    /** As {@link #linspace(double, double, long, DType)}, with 0-d tensors for bounds. */
    static Tensor linspace(Tensor start, Tensor end, long count, DType dtype) {
        return Factories.linspace(start, end, count, dtype);
    }

    /** Returns zeros of this shape and {@linkplain #nominalDtype nominal dtype}. */
    default Tensor zerosLike() {
        return zeros(nominalDtype(), shape().toArray());
    }

    /** Returns ones of this shape and {@linkplain #nominalDtype nominal dtype}. */
    default Tensor onesLike() {
        return ones(nominalDtype(), shape().toArray());
    }

    // Description and lifetime

    /** Returns the dtype of the elements. */
    DType dtype();

    /** Returns the dtype that this tensor would have had without autocast. */
    DType nominalDtype();

    /** Returns the shape. */
    Shape shape();

    /** Returns the number of dimensions, like PyTorch's {@code dim()}. */
    default int rank() {
        return shape().rank();
    }

    /** Returns the size of a dimension. */
    default long size(int dim) {
        return shape().size(dim);
    }

    /** Returns the number of elements. */
    default long numel() {
        return shape().numel();
    }

    /** Returns the distance in memory, in elements, of one step along each dimension. */
    default long[] strides() {
        return Handle.of(this).layout().strides();
    }

    /** Tells whether the elements lie side by side in row-major order. */
    default boolean isContiguous() {
        return Handle.of(this).layout().isContiguous();
    }

    /** Moves this tensor from its {@link MemoryScope} to the enclosing one, if any, and returns it. */
    Tensor keep();

    /** Takes this tensor out of every scope and returns it. It lasts until {@link #free}, or until it is collected. */
    Tensor persist();

    /** Frees this handle now; views of it live on. Freeing again does nothing. */
    void free();

    // Reading

    /** Returns the only element, cast to f64. Read an i64 beyond 2^53 with {@link #toLongArray}. */
    default double item() {
        return Transfer.item(this);
    }

    /** Returns the elements in row-major order, cast to f32. */
    default float[] toFloatArray() {
        return Transfer.toArray("toFloatArray", this, DType.F32, float[]::new, MemorySegment::ofArray);
    }

    /** Returns the elements in row-major order, cast to f64. */
    default double[] toDoubleArray() {
        return Transfer.toArray("toDoubleArray", this, DType.F64, double[]::new, MemorySegment::ofArray);
    }

    /** Returns the elements in row-major order, cast to i64. */
    default long[] toLongArray() {
        return Transfer.toArray("toLongArray", this, DType.I64, long[]::new, MemorySegment::ofArray);
    }

    /** Returns the elements in row-major order, cast to i32. */
    default int[] toIntArray() {
        return Transfer.toArray("toIntArray", this, DType.I32, int[]::new, MemorySegment::ofArray);
    }

    /** Returns, in row-major order, whether each element is other than zero. */
    default boolean[] toBooleanArray() {
        return Transfer.toBooleans(this);
    }

    /** Copies the elements' raw bits, in row-major and native byte order, to a segment of exactly their size. */
    default void copyTo(MemorySegment bits) {
        Transfer.toSegment("copyTo", this, dtype(), bits);
    }

    // Autograd

    /** Tells whether backward passes reach this tensor. */
    default boolean requiresGrad() {
        return Leaf.requiresGrad(this);
    }

    /** Makes this tensor a leaf that collects a gradient, or stops it being one. Returns it. */
    default Tensor requiresGrad(boolean required) {
        return Leaf.setRequiresGrad(this, required);
    }

    /** Adds the gradient of this one-element tensor to each leaf that it depends on, and frees the saved values. */
    default void backward() {
        Backward.run(this);
    }

    /** As {@link #backward()}, for a tensor of any shape whose own gradient is given. */
    default void backward(Tensor gradient) {
        Backward.run(List.of(this), List.of(gradient));
    }

    /** Returns a new handle on this leaf's gradient, or null if it has none. The result of an operation never has. */
    default @Nullable Tensor grad() {
        return Leaf.gradientOf(this);
    }

    /** Replaces this leaf's gradient by a copy of the given values, cast to its dtype. */
    default void setGrad(Tensor gradient) {
        Leaf.setGradient(this, gradient);
    }

    /** Frees this leaf's gradient, so that {@link #grad} is null until the next backward pass. */
    default void zeroGrad() {
        Leaf.clearGradient(this);
    }

    /** Returns a view through which no gradient flows. */
    default Tensor detach() {
        return Views.detach(this);
    }

    // Casts and copies

    /**
     * Casts, rounding the exact value once, to nearest. Shares memory if the dtype is already right. Floats to
     * integers truncate and saturate, with NaN as 0; integers to narrower ones wrap.
     */
    default Tensor to(DType dtype) {
        return to(dtype, Rounding.NEAREST_EVEN);
    }

    /** As {@link #to(DType)}, with a choice of rounding, which matters for a floating dtype only. */
    default Tensor to(DType dtype, Rounding rounding) {
        return Casting.to(this, dtype, rounding);
    }

    /** As {@link #to(DType)}, but always copies. Keeps the strides of a tensor that has no gaps and no overlaps. */
    default Tensor toCopy(DType dtype) {
        return toCopy(dtype, Rounding.NEAREST_EVEN);
    }

    /** As {@link #toCopy(DType)}, with a choice of rounding. */
    default Tensor toCopy(DType dtype, Rounding rounding) {
        return Casting.toCopy(this, dtype, rounding);
    }

    /** Casts an f32, f16 or bf16 tensor to one of those three, and passes any other through: MXNet's amp_cast. */
    static Tensor ampCast(Tensor tensor, DType dtype) {
        return Casting.ampCast(tensor, dtype);
    }

    /**
     * Casts the floating tensors to the widest dtype among them; fp8 and integers pass through: MXNet's amp_multicast.
     */
    static List<Tensor> ampMulticast(List<Tensor> tensors) {
        return ampMulticast(tensors, false);
    }

    /** As {@link #ampMulticast(List)}, or to the narrowest dtype, in which case f16 and bf16 may not both occur. */
    static List<Tensor> ampMulticast(List<Tensor> tensors, boolean narrowest) {
        return Casting.ampMulticast(tensors, narrowest);
    }

    /** Returns the elements side by side in row-major order: a view if they already are, and else a copy. */
    default Tensor contiguous() {
        return Views.contiguous(this);
    }

    /** Returns a contiguous copy, like PyTorch's {@code clone}. */
    default Tensor copy() {
        return Views.copy(this);
    }

    // Views and rearrangements

    /** Returns the elements in another shape, where one size may be -1. A view if strides allow, and else a copy. */
    default Tensor reshape(long... shape) {
        return Views.reshape(this, Shapes.reshaped("reshape", shape(), shape));
    }

    /** Reshapes to a vector. */
    default Tensor flatten() {
        return flatten(0, -1);
    }

    /** Merges the dimensions from {@code first} to {@code last}, both included. */
    default Tensor flatten(int first, int last) {
        return Views.flatten(this, first, last);
    }

    /** Returns a view without those of the given dimensions, or of all, that have size 1. */
    default Tensor squeeze(int... dims) {
        return Views.squeeze(this, dims);
    }

    /** Returns a view with a new dimension of size 1. */
    default Tensor unsqueeze(int dim) {
        return Views.unsqueeze(this, dim);
    }

    /** Returns a view with two dimensions exchanged. */
    default Tensor transpose(int first, int second) {
        return Views.transpose(this, first, second);
    }

    /** Returns a view with the dimensions in the given order. */
    default Tensor permute(int... dims) {
        return Views.permute(this, dims);
    }

    /** Returns a view broadcast to a shape, where -1 keeps a size. */
    default Tensor expand(long... shape) {
        return Views.expand(this, shape);
    }

    /** Returns the view {@code start:end} along a dimension. As in Python, bounds may be negative and are clipped. */
    default Tensor slice(int dim, long start, long end) {
        return slice(dim, start, end, 1);
    }

    /** Returns the view {@code start:end:step} along a dimension. The step is positive. */
    default Tensor slice(int dim, long start, long end, long step) {
        return Views.slice(this, dim, start, end, step);
    }

    /** Returns the view at one index, possibly negative, of a dimension, which is dropped. */
    default Tensor select(int dim, long index) {
        return Views.select(this, dim, index);
    }

    /** Returns views of {@code size} along a dimension; the last may be smaller. */
    default List<Tensor> split(long size, int dim) {
        return Splitting.splitEvenly(this, size, dim);
    }

    /** Returns views of the given sizes, which add up to that of the dimension. */
    default List<Tensor> split(long[] sizes, int dim) {
        return Splitting.split(this, sizes.clone(), dim);
    }

    /** Splits into at most {@code count} views of equal size; the last may be smaller. */
    default List<Tensor> chunk(int count, int dim) {
        return Splitting.chunk(this, count, dim);
    }

    /** Returns the view at each index of a dimension. */
    default List<Tensor> unbind(int dim) {
        return Splitting.unbind(this, dim);
    }

    /** Joins tensors along a dimension that they have. */
    static Tensor cat(List<Tensor> tensors, int dim) {
        return Joining.cat(List.copyOf(tensors), dim);
    }

    /** Joins tensors of one shape along a new dimension. */
    static Tensor stack(List<Tensor> tensors, int dim) {
        return Joining.stack(List.copyOf(tensors), dim);
    }

    /** Pads with zeros. As in PyTorch, the widths are pairs of before and after, starting from the last dimension. */
    default Tensor pad(long... widths) {
        return pad(widths, 0);
    }

    /** As {@link #pad(long...)}, with another value. */
    default Tensor pad(long[] widths, double value) {
        return PadsAndRepeats.pad(this, widths, value);
    }

    /** As {@link #pad(long...)}, with a mirror image that leaves out the edge itself: 1 2 3 becomes 2 1 2 3 2. */
    default Tensor padReflect(long... widths) {
        return EdgePadding.reflect(this, widths.clone());
    }

    /** As {@link #pad(long...)}, with copies of the edge: 1 2 3 becomes 1 1 2 3 3. */
    default Tensor padReplicate(long... widths) {
        return EdgePadding.replicate(this, widths.clone());
    }

    /** Tiles the tensor the given number of times along each dimension. */
    default Tensor repeat(long... times) {
        return PadsAndRepeats.repeat(this, times.clone());
    }

    /** Returns a copy with the given dimensions, or all, reversed. */
    default Tensor flip(int... dims) {
        return Lookup.flip(this, dims);
    }

    /** Returns a copy whose elements have moved {@code shift} places along a dimension, and wrapped around. */
    default Tensor roll(long shift, int dim) {
        return Rearrangements.roll(this, shift, dim);
    }

    /** Repeats each slice along a dimension where it stands: twice makes 1 1 2 2 of 1 2. */
    default Tensor repeatInterleave(long times, int dim) {
        return Rearrangements.repeatInterleave(this, times, dim);
    }

    /** As {@link #repeatInterleave(long, int)}, with a vector that has a count for each slice. */
    default Tensor repeatInterleave(Tensor counts, int dim) {
        return Rearrangements.repeatInterleave(this, counts, dim);
    }

    /** Returns a copy of this matrix's main diagonal, or a matrix that has this vector there and zeros elsewhere. */
    default Tensor diag() {
        return diag(0);
    }

    /** As {@link #diag()}, for any diagonal: 0 is the main one, and 1 the next above. */
    default Tensor diag(long diagonal) {
        return Rearrangements.diag(this, diagonal);
    }

    // Indexing

    /**
     * Indexes as Python's brackets do: {@code x.index("..., 1:7:2, None, -1")}. Each {@code {}} takes the next argument, which
     * is an {@code int} or a {@code long}, a tensor of integers, or a boolean mask: {@code x.index("{}, :{}", rows, count)}.
     * Indices may be negative, and so may steps. The result is a view, unless a tensor picks elements or a step is negative.
     */
    default Tensor index(String subscripts, Object... arguments) {
        return SubscriptAccess.read(this, subscripts, arguments);
    }

    /**
     * Returns a copy that has the given values, broadcast and cast, where {@link #index} would read. This tensor and the values
     * both get gradients. Of several values for one place the last is written, and only that one gets a gradient.
     */
    default Tensor indexPut(Tensor values, String subscripts, Object... arguments) {
        return SubscriptAccess.write(this, values, subscripts, arguments);
    }

    /** Returns the slices along a dimension that a vector of indices names. */
    default Tensor indexSelect(int dim, Tensor indices) {
        return Lookup.indexSelect(this, dim, indices);
    }

    /** Replaces each of these indices by that row of the table. */
    default Tensor embedding(Tensor table) {
        return Lookup.embedding(this, table, OptionalLong.empty());
    }

    /** As {@link #embedding(Tensor)}, where the row of {@code paddingIndex}, which may be negative, gets no gradient. */
    default Tensor embedding(Tensor table, long paddingIndex) {
        return Lookup.embedding(this, table, OptionalLong.of(paddingIndex));
    }

    /** As {@link #embedding(Tensor)}, with a table in 8 or 4 bits. The rows come as f32. */
    default Tensor embedding(ScaledTensor table) {
        return table.parts.rowsAt(this);
    }

    /** Returns a vector of the elements where a boolean mask is true, in row-major order. The two broadcast. */
    default Tensor maskedSelect(Tensor mask) {
        return Searches.maskedSelect(this, mask);
    }

    /** Returns the i64 indices [count, rank] of the elements that are other than zero, in row-major order. */
    default Tensor nonzero() {
        return Searches.nonzero(this);
    }

    /** Returns, for each index, the element at its position except along {@code dim}, where the index applies. */
    default Tensor gather(int dim, Tensor indices) {
        return Lookup.gather(this, dim, indices);
    }

    /** Returns a copy to which each element of the source is added where {@link #gather} would read it. */
    default Tensor scatterAdd(int dim, Tensor indices, Tensor source) {
        return Lookup.scatterAdd(this, dim, indices, source);
    }

    /** Replaces each of these indices by an i64 row that is 1 there and 0 elsewhere. */
    default Tensor oneHot(long classes) {
        return Lookup.oneHot(this, classes);
    }

    // Arithmetic

    /** Returns {@code this + other}, element by element. */
    default Tensor add(Tensor other) {
        return Arithmetic.add(this, other);
    }

    /** As {@link #add(Tensor)}, with a number. */
    default Tensor add(long other) {
        return Formulas.withNumber(this, other, Tensor::add);
    }

    /** As {@link #add(Tensor)}, with a number. */
    default Tensor add(double other) {
        return Formulas.withNumber(this, other, Tensor::add);
    }

    /** Returns {@code this - other}, element by element. */
    default Tensor sub(Tensor other) {
        return Arithmetic.sub(this, other);
    }

    /** As {@link #sub(Tensor)}, with a number. */
    default Tensor sub(long other) {
        return Formulas.withNumber(this, other, Tensor::sub);
    }

    /** As {@link #sub(Tensor)}, with a number. */
    default Tensor sub(double other) {
        return Formulas.withNumber(this, other, Tensor::sub);
    }

    /** Returns {@code this * other}, element by element. */
    default Tensor mul(Tensor other) {
        return Arithmetic.mul(this, other);
    }

    /** As {@link #mul(Tensor)}, with a number. */
    default Tensor mul(long other) {
        return Formulas.withNumber(this, other, Tensor::mul);
    }

    /** As {@link #mul(Tensor)}, with a number. */
    default Tensor mul(double other) {
        return Formulas.withNumber(this, other, Tensor::mul);
    }

    /** Returns {@code this / other}, element by element; integers give f32. */
    default Tensor div(Tensor other) {
        return Arithmetic.div(this, other);
    }

    /** As {@link #div(Tensor)}, with a number. */
    default Tensor div(long other) {
        return Formulas.withNumber(this, other, Tensor::div);
    }

    /** As {@link #div(Tensor)}, with a number. */
    default Tensor div(double other) {
        return Formulas.withNumber(this, other, Tensor::div);
    }

    /** Divides and rounds the exact quotient down, like Python's {@code //}. Integers give integers, and refuse a divisor of zero. The gradient is zero. */
    default Tensor floorDiv(Tensor other) {
        return Arithmetic.floorDiv(this, other);
    }

    /** As {@link #floorDiv(Tensor)}, with a number. */
    default Tensor floorDiv(long other) {
        return Formulas.withNumber(this, other, Tensor::floorDiv);
    }

    /** As {@link #floorDiv(Tensor)}, with a number. */
    default Tensor floorDiv(double other) {
        return Formulas.withNumber(this, other, Tensor::floorDiv);
    }

    /** Returns what {@link #floorDiv(Tensor)} leaves, which has the divisor's sign, like Python's {@code %}. */
    default Tensor remainder(Tensor other) {
        return Arithmetic.remainder(this, other);
    }

    /** As {@link #remainder(Tensor)}, with a number. */
    default Tensor remainder(long other) {
        return Formulas.withNumber(this, other, Tensor::remainder);
    }

    /** As {@link #remainder(Tensor)}, with a number. */
    default Tensor remainder(double other) {
        return Formulas.withNumber(this, other, Tensor::remainder);
    }

    /** Raises to a power, within 1 ULP. Integers give integers, so 2 to the power of -1 is 0. */
    default Tensor pow(Tensor other) {
        return Arithmetic.pow(this, other);
    }

    /** As {@link #pow(Tensor)}, with a number. */
    default Tensor pow(long other) {
        return Formulas.withNumber(this, other, Tensor::pow);
    }

    /** As {@link #pow(Tensor)}, with a number. */
    default Tensor pow(double other) {
        return Formulas.withNumber(this, other, Tensor::pow);
    }

    /** Returns the larger of each pair, or NaN if either is. */
    default Tensor maximum(Tensor other) {
        return Arithmetic.maximum(this, other);
    }

    /** As {@link #maximum(Tensor)}, with a number. */
    default Tensor maximum(long other) {
        return Formulas.withNumber(this, other, Tensor::maximum);
    }

    /** As {@link #maximum(Tensor)}, with a number. */
    default Tensor maximum(double other) {
        return Formulas.withNumber(this, other, Tensor::maximum);
    }

    /** Returns the smaller of each pair, or NaN if either is. */
    default Tensor minimum(Tensor other) {
        return Arithmetic.minimum(this, other);
    }

    /** As {@link #minimum(Tensor)}, with a number. */
    default Tensor minimum(long other) {
        return Formulas.withNumber(this, other, Tensor::minimum);
    }

    /** As {@link #minimum(Tensor)}, with a number. */
    default Tensor minimum(double other) {
        return Formulas.withNumber(this, other, Tensor::minimum);
    }

    // Functions

    /** Negates. */
    default Tensor neg() {
        return Unary.NEG.apply(this);
    }

    /** Returns the absolute values. */
    default Tensor abs() {
        return Unary.ABS.apply(this);
    }

    /** Returns -1, 0 or 1; NaN gives 0. */
    default Tensor sign() {
        return Unary.SIGN.apply(this);
    }

    /** Rounds down. */
    default Tensor floor() {
        return Unary.FLOOR.apply(this);
    }

    /** Rounds up. */
    default Tensor ceil() {
        return Unary.CEIL.apply(this);
    }

    /** Rounds to the nearest whole number, and of two to the even one. */
    default Tensor round() {
        return Unary.ROUND.apply(this);
    }

    /** Returns the square roots. */
    default Tensor sqrt() {
        return Unary.SQRT.apply(this);
    }

    /** Returns one over the square root, within 1 ULP. */
    default Tensor rsqrt() {
        return Unary.RSQRT.apply(this);
    }

    /** Returns e^x, within 2 ULP. */
    default Tensor exp() {
        return Unary.EXP.apply(this);
    }

    /** Returns e^x - 1, within 1 ULP. */
    default Tensor expm1() {
        return Unary.EXPM1.apply(this);
    }

    /** Returns the natural logarithm, within 2 ULP. */
    default Tensor log() {
        return Unary.LOG.apply(this);
    }

    /** Returns log(1 + x), within 1 ULP. */
    default Tensor log1p() {
        return Unary.LOG1P.apply(this);
    }

    /** Returns the sine, within 1 ULP. */
    default Tensor sin() {
        return Unary.SIN.apply(this);
    }

    /** Returns the cosine, within 1 ULP. */
    default Tensor cos() {
        return Unary.COS.apply(this);
    }

    /** Returns the tangent, within 1 ULP. */
    default Tensor tan() {
        return Unary.TAN.apply(this);
    }

    /** Returns the angle, from -π to π, of each point that has this y and the given x, within 4 ULP. */
    default Tensor atan2(Tensor x) {
        return Angles.atan2(this, x);
    }

    /** Returns the hyperbolic tangent, within 2 ULP. */
    default Tensor tanh() {
        return Unary.TANH.apply(this);
    }

    /** Returns 1 / (1 + e^-x), within 2 ULP. */
    default Tensor sigmoid() {
        return Unary.SIGMOID.apply(this);
    }

    /** Returns the error function, within 2 ULP. */
    default Tensor erf() {
        return Unary.ERF.apply(this);
    }

    /** Returns max(x, 0). */
    default Tensor relu() {
        return Unary.RELU.apply(this);
    }

    /** Returns x times the normal distribution function of x, within 8 ULP. */
    default Tensor gelu() {
        return Unary.GELU.apply(this);
    }

    /** Returns GELU's tanh approximation. The absolute error is at most 3 ULP of the input. */
    default Tensor geluTanh() {
        return Unary.GELU_TANH.apply(this);
    }

    /** Returns x times sigmoid(x), within 4 ULP for x above -87. */
    default Tensor silu() {
        return Unary.SILU.apply(this);
    }

    /** Returns x where it is positive, and {@code slope * x} elsewhere. PyTorch's default slope is 0.01. */
    default Tensor leakyRelu(double slope) {
        return Rectifiers.leakyRelu(this, slope);
    }

    /** Returns x where it is positive, and {@code alpha * (e^x - 1)} elsewhere. PyTorch's default alpha is 1. */
    default Tensor elu(double alpha) {
        return Rectifiers.elu(this, alpha);
    }

    /** Returns log(1 + e^x), and above 20 x itself. */
    default Tensor softplus() {
        return Rectifiers.softplus(this);
    }

    // Comparisons, logic and selection

    /** Returns where {@code this == other}. */
    default Tensor eq(Tensor other) {
        return Comparison.EQ.apply(this, other);
    }

    /** As {@link #eq(Tensor)}, with a number. */
    default Tensor eq(long other) {
        return Formulas.withNumber(this, other, Tensor::eq);
    }

    /** As {@link #eq(Tensor)}, with a number. */
    default Tensor eq(double other) {
        return Formulas.withNumber(this, other, Tensor::eq);
    }

    /** Returns where {@code this != other}. */
    default Tensor ne(Tensor other) {
        return Comparison.NE.apply(this, other);
    }

    /** As {@link #ne(Tensor)}, with a number. */
    default Tensor ne(long other) {
        return Formulas.withNumber(this, other, Tensor::ne);
    }

    /** As {@link #ne(Tensor)}, with a number. */
    default Tensor ne(double other) {
        return Formulas.withNumber(this, other, Tensor::ne);
    }

    /** Returns where {@code this < other}. */
    default Tensor lt(Tensor other) {
        return Comparison.LT.apply(this, other);
    }

    /** As {@link #lt(Tensor)}, with a number. */
    default Tensor lt(long other) {
        return Formulas.withNumber(this, other, Tensor::lt);
    }

    /** As {@link #lt(Tensor)}, with a number. */
    default Tensor lt(double other) {
        return Formulas.withNumber(this, other, Tensor::lt);
    }

    /** Returns where {@code this <= other}. */
    default Tensor le(Tensor other) {
        return Comparison.LE.apply(this, other);
    }

    /** As {@link #le(Tensor)}, with a number. */
    default Tensor le(long other) {
        return Formulas.withNumber(this, other, Tensor::le);
    }

    /** As {@link #le(Tensor)}, with a number. */
    default Tensor le(double other) {
        return Formulas.withNumber(this, other, Tensor::le);
    }

    /** Returns where {@code this > other}. */
    default Tensor gt(Tensor other) {
        return Comparison.GT.apply(this, other);
    }

    /** As {@link #gt(Tensor)}, with a number. */
    default Tensor gt(long other) {
        return Formulas.withNumber(this, other, Tensor::gt);
    }

    /** As {@link #gt(Tensor)}, with a number. */
    default Tensor gt(double other) {
        return Formulas.withNumber(this, other, Tensor::gt);
    }

    /** Returns where {@code this >= other}. */
    default Tensor ge(Tensor other) {
        return Comparison.GE.apply(this, other);
    }

    /** As {@link #ge(Tensor)}, with a number. */
    default Tensor ge(long other) {
        return Formulas.withNumber(this, other, Tensor::ge);
    }

    /** As {@link #ge(Tensor)}, with a number. */
    default Tensor ge(double other) {
        return Formulas.withNumber(this, other, Tensor::ge);
    }

    /** Returns where both are other than zero. */
    default Tensor logicalAnd(Tensor other) {
        return Comparison.AND.apply(this, other);
    }

    /** Returns where either is other than zero. */
    default Tensor logicalOr(Tensor other) {
        return Comparison.OR.apply(this, other);
    }

    /** Returns where exactly one is other than zero. */
    default Tensor logicalXor(Tensor other) {
        return Comparison.XOR.apply(this, other);
    }

    /** Returns where this is zero. */
    default Tensor logicalNot() {
        return Comparison.not(this);
    }

    /** Returns where this is NaN. */
    default Tensor isNaN() {
        return Comparison.isNaN(this);
    }

    /** Returns where this is neither infinite nor NaN. */
    default Tensor isFinite() {
        return Comparison.isFinite(this);
    }

    /** Chooses each element by a boolean condition. */
    static Tensor where(Tensor condition, Tensor whenTrue, Tensor whenFalse) {
        return Selection.where(condition, whenTrue, whenFalse);
    }

    /** As {@link #where(Tensor, Tensor, Tensor)}, with a number where the condition is false. */
    static Tensor where(Tensor condition, Tensor whenTrue, double whenFalse) {
        return Formulas.withNumber(whenTrue, whenFalse, (x, number) -> where(condition, x, number));
    }

    /** As {@link #where(Tensor, Tensor, Tensor)}, with a number where the condition is true. */
    static Tensor where(Tensor condition, double whenTrue, Tensor whenFalse) {
        return Formulas.withNumber(whenFalse, whenTrue, (x, number) -> where(condition, number, x));
    }

    /** Chooses between two numbers by a boolean condition. The result is f32. */
    static Tensor where(Tensor condition, double whenTrue, double whenFalse) {
        return Formulas.withNumber(condition, whenTrue, (_, number) -> where(condition, number, whenFalse));
    }

    /** As {@link #where(Tensor, Tensor, Tensor)}, with an integer where the condition is false. */
    static Tensor where(Tensor condition, Tensor whenTrue, long whenFalse) {
        return Formulas.withNumber(whenTrue, whenFalse, (x, number) -> where(condition, x, number));
    }

    /** As {@link #where(Tensor, Tensor, Tensor)}, with an integer where the condition is true. */
    static Tensor where(Tensor condition, long whenTrue, Tensor whenFalse) {
        return Formulas.withNumber(whenFalse, whenTrue, (x, number) -> where(condition, number, x));
    }

    /** Chooses between two integers by a boolean condition. The result is i64. */
    static Tensor where(Tensor condition, long whenTrue, long whenFalse) {
        return Formulas.withNumber(condition, whenTrue, (_, number) -> where(condition, number, whenFalse));
    }

    /** Returns a copy with {@code value} where a boolean mask is true. A value beyond the dtype becomes infinity. */
    default Tensor maskedFill(Tensor mask, double value) {
        return Selection.maskedFill(this, mask, value);
    }

    /** As {@link #maskedFill(Tensor, double)}, with an integer. */
    default Tensor maskedFill(Tensor mask, long value) {
        return Formulas.withNumber(this, value, (x, number) -> Selection.maskedFill(x, mask, number));
    }

    /** Limits the elements to a range; use infinity to leave a side open. One on a bound gets no gradient. */
    default Tensor clamp(double min, double max) {
        return Formulas.withNumber(
                this, min, (x, low) -> Formulas.withNumber(x, max, (_, high) -> Selection.clamp(x, low, high)));
    }

    /** Limits the elements to a range. Integers stay integers. */
    default Tensor clamp(long min, long max) {
        return Formulas.withNumber(
                this, min, (x, low) -> Formulas.withNumber(x, max, (_, high) -> Selection.clamp(x, low, high)));
    }

    /** Zeroes what lies above a diagonal of each matrix: 0 is the main one, and 1 the next above. */
    default Tensor tril(long diagonal) {
        return Selection.triangle(this, diagonal, true);
    }

    /** Zeroes what lies below a diagonal of each matrix: 0 is the main one, and 1 the next above. */
    default Tensor triu(long diagonal) {
        return Selection.triangle(this, diagonal, false);
    }

    // In place

    /** Adds in place. */
    default Tensor addInPlace(Tensor other) {
        return InPlace.add(this, other);
    }

    /** As {@link #addInPlace(Tensor)}, with a number. */
    default Tensor addInPlace(long other) {
        return Formulas.withNumber(this, other, Tensor::addInPlace);
    }

    /** As {@link #addInPlace(Tensor)}, with a number. */
    default Tensor addInPlace(double other) {
        return Formulas.withNumber(this, other, Tensor::addInPlace);
    }

    /** Subtracts in place. */
    default Tensor subInPlace(Tensor other) {
        return InPlace.sub(this, other);
    }

    /** As {@link #subInPlace(Tensor)}, with a number. */
    default Tensor subInPlace(long other) {
        return Formulas.withNumber(this, other, Tensor::subInPlace);
    }

    /** As {@link #subInPlace(Tensor)}, with a number. */
    default Tensor subInPlace(double other) {
        return Formulas.withNumber(this, other, Tensor::subInPlace);
    }

    /** Multiplies in place. */
    default Tensor mulInPlace(Tensor other) {
        return InPlace.mul(this, other);
    }

    /** As {@link #mulInPlace(Tensor)}, with a number. */
    default Tensor mulInPlace(long other) {
        return Formulas.withNumber(this, other, Tensor::mulInPlace);
    }

    /** As {@link #mulInPlace(Tensor)}, with a number. */
    default Tensor mulInPlace(double other) {
        return Formulas.withNumber(this, other, Tensor::mulInPlace);
    }

    /** Divides in place. */
    default Tensor divInPlace(Tensor other) {
        return InPlace.div(this, other);
    }

    /** As {@link #divInPlace(Tensor)}, with a number. */
    default Tensor divInPlace(long other) {
        return Formulas.withNumber(this, other, Tensor::divInPlace);
    }

    /** As {@link #divInPlace(Tensor)}, with a number. */
    default Tensor divInPlace(double other) {
        return Formulas.withNumber(this, other, Tensor::divInPlace);
    }

    /** Adds {@code factor * other} in place, rounding once. */
    default Tensor addInPlace(Tensor other, double factor) {
        return Formulas.withNumber(this, factor, (x, number) -> InPlace.addScaled(x, other, number));
    }

    /** Limits the elements to a range, in place. */
    default Tensor clampInPlace(double min, double max) {
        return Formulas.withNumber(
                this, min, (x, low) -> Formulas.withNumber(x, max, (_, high) -> InPlace.clamp(x, low, high)));
    }

    /** As {@link #clampInPlace(double, double)}, with bounds that an integer tensor can take too. */
    default Tensor clampInPlace(long min, long max) {
        return Formulas.withNumber(
                this, min, (x, low) -> Formulas.withNumber(x, max, (_, high) -> InPlace.clamp(x, low, high)));
    }

    /** Sets every element. */
    default Tensor fillInPlace(double value) {
        return InPlace.fill(this, Factories.scalar(value, nominalDtype()));
    }

    /** As {@link #fillInPlace(double)}, with an integer, which is cast as an i64 is. */
    default Tensor fillInPlace(long value) {
        return InPlace.fill(this, Factories.scalar(value, nominalDtype()));
    }

    /** Overwrites the elements with those of {@code source}, broadcast and cast. On a slice, writes into its base. */
    default Tensor copyInPlace(Tensor source) {
        return InPlace.copy(this, source);
    }

    // Reductions

    /** Returns the sum; integers and booleans give i64. */
    default Tensor sum(int... dims) {
        return sum(dims, false);
    }

    /** As {@link #sum(int...)} over one dimension, which may stay with size 1. */
    default Tensor sum(int dim, boolean keepDim) {
        return sum(new int[] {dim}, keepDim);
    }

    /** As {@link #sum(int...)}; the dimensions may stay with size 1. */
    default Tensor sum(int[] dims, boolean keepDims) {
        return new Reductions("sum", this, dims, keepDims).sum();
    }

    /** Returns the product, computed in f64 and rounded once; integers and booleans give i64. */
    default Tensor prod(int... dims) {
        return prod(dims, false);
    }

    /** As {@link #prod(int...)} over one dimension, which may stay with size 1. */
    default Tensor prod(int dim, boolean keepDim) {
        return prod(new int[] {dim}, keepDim);
    }

    /** As {@link #prod(int...)}; the dimensions may stay with size 1. */
    default Tensor prod(int[] dims, boolean keepDims) {
        return ElementProducts.prod(this, dims, keepDims);
    }

    /** Returns the mean. */
    default Tensor mean(int... dims) {
        return mean(dims, false);
    }

    /** As {@link #mean(int...)} over one dimension, which may stay with size 1. */
    default Tensor mean(int dim, boolean keepDim) {
        return mean(new int[] {dim}, keepDim);
    }

    /** As {@link #mean(int...)}; the dimensions may stay with size 1. */
    default Tensor mean(int[] dims, boolean keepDims) {
        return new Reductions("mean", this, dims, keepDims).mean();
    }

    /** Returns the sample variance, which divides by n - 1, like PyTorch's {@code var}. */
    default Tensor variance(int... dims) {
        return variance(dims, 1, false);
    }

    /** As {@link #variance(int...)} over one dimension, which may stay with size 1. */
    default Tensor variance(int dim, boolean keepDim) {
        return variance(new int[] {dim}, 1, keepDim);
    }

    /** As {@link #variance(int...)}; the dimensions may stay with size 1. Divides by n - {@code correction}. */
    default Tensor variance(int[] dims, long correction, boolean keepDims) {
        return new Magnitudes("variance", this, dims, keepDims).variance(correction);
    }

    /** Returns the sample standard deviation, which divides by n - 1. */
    default Tensor std(int... dims) {
        return std(dims, 1, false);
    }

    /** As {@link #std(int...)} over one dimension, which may stay with size 1. */
    default Tensor std(int dim, boolean keepDim) {
        return std(new int[] {dim}, 1, keepDim);
    }

    /** As {@link #std(int...)}; the dimensions may stay with size 1. Divides by n - {@code correction}. */
    default Tensor std(int[] dims, long correction, boolean keepDims) {
        return new Magnitudes("std", this, dims, keepDims).std(correction);
    }

    /** Returns the Euclidean norm of all the elements. */
    default Tensor norm() {
        return norm(2);
    }

    /**
     * Returns the vector norm over the given dimensions, or all. As in PyTorch the order comes first, so {@code
     * norm(1)} sums the magnitudes. It is positive or infinite.
     */
    default Tensor norm(double order, int... dims) {
        return norm(order, dims, false);
    }

    /** As {@link #norm(double, int...)} over one dimension, which may stay with size 1. */
    default Tensor norm(double order, int dim, boolean keepDim) {
        return norm(order, new int[] {dim}, keepDim);
    }

    /** As {@link #norm(double, int...)}; the dimensions may stay with size 1. */
    default Tensor norm(double order, int[] dims, boolean keepDims) {
        return new Magnitudes("norm", this, dims, keepDims).norm(order);
    }

    /** Divides each vector along a dimension by its Euclidean norm, or by 1e-12 if that is larger. */
    default Tensor normalize(int dim) {
        return normalize(2, dim, 1e-12);
    }

    /** As {@link #normalize(int)}, with the order of the norm and the least divisor. */
    default Tensor normalize(double order, int dim, double epsilon) {
        return new Magnitudes("normalize", this, new int[] {dim}, true).normalize(order, epsilon);
    }

    /** Returns the largest value, like PyTorch's {@code amax}. Ties share the gradient. */
    default Tensor max(int... dims) {
        return max(dims, false);
    }

    /** As {@link #max(int...)} over one dimension, which may stay with size 1. */
    default Tensor max(int dim, boolean keepDim) {
        return max(new int[] {dim}, keepDim);
    }

    /** As {@link #max(int...)}; the dimensions may stay with size 1. */
    default Tensor max(int[] dims, boolean keepDims) {
        return new Reductions("max", this, dims, keepDims).max();
    }

    /** Returns the smallest value, like PyTorch's {@code amin}. Ties share the gradient. */
    default Tensor min(int... dims) {
        return min(dims, false);
    }

    /** As {@link #min(int...)} over one dimension, which may stay with size 1. */
    default Tensor min(int dim, boolean keepDim) {
        return min(new int[] {dim}, keepDim);
    }

    /** As {@link #min(int...)}; the dimensions may stay with size 1. */
    default Tensor min(int[] dims, boolean keepDims) {
        return new Reductions("min", this, dims, keepDims).min();
    }

    /** Returns the index of the first largest value, counting through the dimensions flattened. */
    default Tensor argmax(int... dims) {
        return argmax(dims, false);
    }

    /** As {@link #argmax(int...)} over one dimension, which may stay with size 1. */
    default Tensor argmax(int dim, boolean keepDim) {
        return argmax(new int[] {dim}, keepDim);
    }

    /** As {@link #argmax(int...)}; the dimensions may stay with size 1. */
    default Tensor argmax(int[] dims, boolean keepDims) {
        return Ranking.extreme(this, dims, keepDims, true);
    }

    /** Returns the index of the first smallest value, counting through the dimensions flattened. */
    default Tensor argmin(int... dims) {
        return argmin(dims, false);
    }

    /** As {@link #argmin(int...)} over one dimension, which may stay with size 1. */
    default Tensor argmin(int dim, boolean keepDim) {
        return argmin(new int[] {dim}, keepDim);
    }

    /** As {@link #argmin(int...)}; the dimensions may stay with size 1. */
    default Tensor argmin(int[] dims, boolean keepDims) {
        return Ranking.extreme(this, dims, keepDims, false);
    }

    /** Returns log(sum(exp(x))), without overflow. */
    default Tensor logsumexp(int... dims) {
        return logsumexp(dims, false);
    }

    /** As {@link #logsumexp(int...)} over one dimension, which may stay with size 1. */
    default Tensor logsumexp(int dim, boolean keepDim) {
        return logsumexp(new int[] {dim}, keepDim);
    }

    /** As {@link #logsumexp(int...)}; the dimensions may stay with size 1. */
    default Tensor logsumexp(int[] dims, boolean keepDims) {
        return new Reductions("logsumexp", this, dims, keepDims).logsumexp();
    }

    /** Returns whether every element is other than zero. */
    default Tensor all(int... dims) {
        return all(dims, false);
    }

    /** As {@link #all(int...)} over one dimension, which may stay with size 1. */
    default Tensor all(int dim, boolean keepDim) {
        return all(new int[] {dim}, keepDim);
    }

    /** As {@link #all(int...)}; the dimensions may stay with size 1. */
    default Tensor all(int[] dims, boolean keepDims) {
        return new Reductions("all", this, dims, keepDims).all();
    }

    /** Returns whether some element is other than zero. */
    default Tensor any(int... dims) {
        return any(dims, false);
    }

    /** As {@link #any(int...)} over one dimension, which may stay with size 1. */
    default Tensor any(int dim, boolean keepDim) {
        return any(new int[] {dim}, keepDim);
    }

    /** As {@link #any(int...)}; the dimensions may stay with size 1. */
    default Tensor any(int[] dims, boolean keepDims) {
        return new Reductions("any", this, dims, keepDims).any();
    }

    /** Returns the running sums along a dimension; integers and booleans give i64. */
    default Tensor cumsum(int dim) {
        return RunningSums.cumsum(this, dim);
    }

    /** Returns the running products along a dimension, computed in f64 and rounded once; integers and booleans give i64. */
    default Tensor cumprod(int dim) {
        return ElementProducts.cumprod(this, dim);
    }

    /**
     * What {@link #topk(long, int)} and {@link #sort(int)} find.
     *
     * @param values the values, in order
     * @param indices the i64 indices where they stood
     */
    record Ranked(Tensor values, Tensor indices) {}

    /** Returns the {@code k} largest values along a dimension, largest first. Equal values keep their order. */
    default Ranked topk(long k, int dim) {
        return topk(k, dim, true);
    }

    /** As {@link #topk(long, int)}, or the smallest, smallest first. NaN counts as the largest value. */
    default Ranked topk(long k, int dim, boolean largest) {
        return Ranking.topk(this, k, dim, largest);
    }

    /** Sorts along a dimension, smallest first. Equal values keep their order, and NaN counts as the largest. */
    default Ranked sort(int dim) {
        return sort(dim, false);
    }

    /** As {@link #sort(int)}, or largest first. */
    default Ranked sort(int dim, boolean descending) {
        return Ranking.sort(this, dim, descending);
    }

    /** Returns only the indices of {@link #sort(int)}. */
    default Tensor argsort(int dim) {
        return argsort(dim, false);
    }

    /** As {@link #argsort(int)}, or largest first. */
    default Tensor argsort(int dim, boolean descending) {
        return Ranking.argsort(this, dim, descending);
    }

    // Neural networks

    /**
     * Multiplies matrices, with PyTorch's broadcasting and treatment of vectors. Sums in f32 or wider. An fp8 operand
     * takes the other's dtype, and two give f32.
     */
    default Tensor matmul(Tensor other) {
        return Products.matmul(this, other);
    }

    /**
     * Multiplies and sums as an equation in Einstein's notation says, such as {@code "bij,bjk->bik"}. A letter that the result
     * lacks is summed over, one that an operand has twice takes its diagonal, and {@code ...} stands for dimensions that
     * broadcast. Without an arrow, the result has the letters that occur once, in alphabetical order. The operands are
     * multiplied from left to right.
     */
    static Tensor einsum(String equation, Tensor... operands) {
        return Einsum.apply(equation, operands.clone());
    }

    /** Maps the last dimension through a weight of shape [out, in], and adds a bias of shape [out], if any. */
    default Tensor linear(Tensor weight, @Nullable Tensor bias) {
        return Linears.linear(this, weight, bias);
    }

    /** As {@link #linear(Tensor, Tensor)}, with a weight in 8 or 4 bits. The input and the bias get gradients, and decide the dtype. */
    default Tensor linear(ScaledTensor weight, @Nullable Tensor bias) {
        return Linears.linear(this, weight.parts, bias);
    }

    /**
     * Slides filters [out, in / groups, height, width] over these images [batch, in, height, width], and adds a bias of
     * shape [out], if any. Here and in pooling, the batch dimension may be left out. Sums in f32 or wider.
     */
    default Tensor conv2d(Tensor weight, @Nullable Tensor bias, ConvOptions options) {
        return options.convolution("conv2d").apply(this, weight, bias);
    }

    /** As {@link #conv2d}, with filters [out, in / groups, length] over these sequences [batch, in, length]. */
    default Tensor conv1d(Tensor weight, @Nullable Tensor bias, ConvOptions options) {
        return options.convolution("conv1d").applyToSequences(this, weight, bias);
    }

    /**
     * Spreads each pixel of these images [batch, in, height, width] through filters [in, out / groups, height, width], and adds
     * a bias of shape [out], if any. This is the gradient of {@link #conv2d} by its images, so a stride enlarges the result and
     * padding crops it.
     */
    default Tensor convTranspose2d(Tensor weight, @Nullable Tensor bias, ConvOptions options) {
        return options.transposed().apply(this, weight, bias);
    }

    /** As {@link #convTranspose2d}, with filters [in, out / groups, length] and these sequences [batch, in, length]. */
    default Tensor convTranspose1d(Tensor weight, @Nullable Tensor bias, ConvOptions options) {
        return options.transposed().applyToSequences(this, weight, bias);
    }

    /** Returns the largest value, or NaN, in each window of these images. The first of equals gets the gradient. */
    default Tensor maxPool2d(PoolOptions options) {
        return Pooling.max(this, options.down(), options.across());
    }

    /** Returns the mean of each window of these images. */
    default Tensor avgPool2d(PoolOptions options) {
        return Pooling.average(this, options.down(), options.across());
    }

    /** Returns the means of windows that cover these images, and that are sized to give the result this size. */
    default Tensor adaptiveAvgPool2d(long height, long width) {
        return Pooling.adaptiveAverage(this, height, width);
    }

    /** As {@link #maxPool2d}, along these sequences [batch, channels, length]. */
    default Tensor maxPool1d(PoolOptions options) {
        return SequencePooling.max(this, options.down(), options.across());
    }

    /** As {@link #avgPool2d}, along these sequences [batch, channels, length]. */
    default Tensor avgPool1d(PoolOptions options) {
        return SequencePooling.average(this, options.down(), options.across());
    }

    /** As {@link #adaptiveAvgPool2d}, along these sequences [batch, channels, length]. */
    default Tensor adaptiveAvgPool1d(long length) {
        return SequencePooling.adaptiveAverage(this, length);
    }

    /** Resizes as many of the last dimensions as there are sizes, by PyTorch's {@code interpolate} in the mode "nearest". */
    default Tensor resizeNearest(long... sizes) {
        return Resizing.nearest(this, sizes.clone());
    }

    /**
     * Resizes the last two dimensions by mixing the four nearest pixels, without antialiasing. With {@code alignCorners} the
     * centres of the corner pixels keep their places, and without it, which is PyTorch's default, the image's edges do.
     */
    default Tensor resizeBilinear(long height, long width, boolean alignCorners) {
        return Resizing.bilinear(this, height, width, alignCorners);
    }

    /** Returns probabilities along a dimension. */
    default Tensor softmax(int dim) {
        return Softmaxes.apply(this, dim, false);
    }

    /** Returns the logarithm of {@link #softmax}, without underflow. */
    default Tensor logSoftmax(int dim) {
        return Softmaxes.apply(this, dim, true);
    }

    /**
     * Brings the last dimensions, those of the weight or the bias, or else just one, to mean 0 and variance 1; then applies the
     * weight and the bias, if any.
     */
    default Tensor layerNorm(@Nullable Tensor weight, @Nullable Tensor bias, double epsilon) {
        return Norms.apply(this, weight, bias, epsilon, true);
    }

    /** As {@link #layerNorm}, without subtracting the mean. */
    default Tensor rmsNorm(@Nullable Tensor weight, double epsilon) {
        return Norms.apply(this, weight, null, epsilon, false);
    }

    /**
     * Splits the channels of [batch, channels, ..] into groups, and brings each group of each sample to mean 0 and variance 1;
     * then applies the weight and the bias of shape [channels], if any.
     */
    default Tensor groupNorm(long groups, @Nullable Tensor weight, @Nullable Tensor bias, double epsilon) {
        return GroupNorms.groupNorm(this, groups, weight, bias, epsilon);
    }

    /** As {@link #groupNorm}, with a group for each channel. */
    default Tensor instanceNorm(@Nullable Tensor weight, @Nullable Tensor bias, double epsilon) {
        return GroupNorms.instanceNorm(this, weight, bias, epsilon);
    }

    /**
     * Normalises each channel of [batch, channels, ..], then applies the weight and the bias, if any. Training goes by
     * the batch's statistics, and moves the running ones, if any, toward them by the share {@code momentum}, in place.
     * A channel keeps its running statistics if they would not stay finite. Evaluation goes by the running ones.
     */
    default Tensor batchNorm(
            @Nullable Tensor runningMean,
            @Nullable Tensor runningVariance,
            @Nullable Tensor weight,
            @Nullable Tensor bias,
            boolean training,
            double momentum,
            double epsilon) {
        return new BatchNorms(this, runningMean, runningVariance, training, momentum, epsilon).apply(weight, bias);
    }

    /** Zeroes each element with the given probability, and scales the others to keep the expected value. */
    default Tensor dropout(double probability, Generator generator) {
        return Dropouts.dropout(this, probability, generator::reserve);
    }

    /**
     * Rotary position embedding, as in Llama: turns element i of the last dimension and element i + width / 2 by an
     * angle, as a point in the plane. The angles' cosines and sines broadcast to [.., width / 2], and autocast never
     * lowers them. The result has this tensor's dtype.
     */
    default Tensor rotary(Tensor cos, Tensor sin) {
        return RotaryEmbeddings.apply(this, cos, sin);
    }

    /**
     * Scaled dot-product attention of these queries [.., queries, width] to keys [.., keys, width] and values [..,
     * keys, any]. A query that sees no key gives zeros.
     */
    default Tensor attention(Tensor key, Tensor value, AttentionOptions options) {
        return options.attend(this, key, value);
    }

    /**
     * Returns the mean cross-entropy of these logits [.., classes] with integer targets [..], ignoring targets of
     * -100, or with floating targets [.., classes] that are probabilities. Unlike in PyTorch, the classes are the last dimension at any rank.
     */
    default Tensor crossEntropy(Tensor targets) {
        return crossEntropy(targets, -100, 0, Reduction.MEAN);
    }

    /**
     * As {@link #crossEntropy(Tensor)}, with the target to ignore and a share of probability to spread over all
     * classes.
     */
    default Tensor crossEntropy(Tensor targets, long ignoreIndex, double labelSmoothing, Reduction reduction) {
        return crossEntropy(targets, null, ignoreIndex, labelSmoothing, reduction);
    }

    /** As {@link #crossEntropy(Tensor, long, double, Reduction)}, with a weight for each class, if any. A mean divides by the sum of the targets' weights, or with probabilities by the number of rows. */
    default Tensor crossEntropy(
            Tensor targets,
            @Nullable Tensor classWeights,
            long ignoreIndex,
            double labelSmoothing,
            Reduction reduction) {
        CrossEntropies options = new CrossEntropies(ignoreIndex, labelSmoothing, reduction);
        return ComposedLosses.areSoft(this, targets)
                ? ComposedLosses.softCrossEntropy(options, this, targets, classWeights)
                : options.apply(this, targets, classWeights);
    }

    /** Returns the mean binary cross-entropy of these logits with probabilities of the same shape. */
    default Tensor binaryCrossEntropyWithLogits(Tensor targets) {
        return binaryCrossEntropyWithLogits(targets, Reduction.MEAN);
    }

    /** As {@link #binaryCrossEntropyWithLogits(Tensor)}, with a choice of reduction. */
    default Tensor binaryCrossEntropyWithLogits(Tensor targets, Reduction reduction) {
        return binaryCrossEntropyWithLogits(targets, null, null, reduction);
    }

    /** As {@link #binaryCrossEntropyWithLogits(Tensor, Reduction)}, with weights for each element's loss and for its positive part (PyTorch's {@code pos_weight}), if any. Both broadcast to these logits. */
    default Tensor binaryCrossEntropyWithLogits(
            Tensor targets, @Nullable Tensor weights, @Nullable Tensor positiveWeights, Reduction reduction) {
        return PointwiseLosses.binaryCrossEntropyWithLogits(this, targets, weights, positiveWeights, reduction);
    }

    /** Returns the mean squared difference from targets of the same shape. */
    default Tensor mseLoss(Tensor targets) {
        return mseLoss(targets, Reduction.MEAN);
    }

    /** As {@link #mseLoss(Tensor)}, with a choice of reduction. */
    default Tensor mseLoss(Tensor targets, Reduction reduction) {
        return PointwiseLosses.mse(this, targets, reduction);
    }

    /** Returns the mean absolute difference from targets of the same shape. */
    default Tensor l1Loss(Tensor targets) {
        return l1Loss(targets, Reduction.MEAN);
    }

    /** As {@link #l1Loss(Tensor)}, with a choice of reduction. */
    default Tensor l1Loss(Tensor targets, Reduction reduction) {
        return ComposedLosses.l1(this, targets, reduction);
    }

    /**
     * Returns the Kullback-Leibler terms {@code targets * (log(targets) - this)} of these log-probabilities and probabilities of
     * the same shape. A target of 0 adds nothing. As in PyTorch, a mean is over all elements; for the mean divergence of a batch,
     * PyTorch's "batchmean", divide the sum by the size of the batch.
     */
    default Tensor klDiv(Tensor targets, Reduction reduction) {
        return ComposedLosses.klDiv(this, targets, reduction);
    }

    /** Returns the mean of half the squared difference from the targets, which beyond 1 goes on as a straight line. */
    default Tensor huberLoss(Tensor targets) {
        return huberLoss(targets, 1, Reduction.MEAN);
    }

    /** As {@link #huberLoss(Tensor)}, straight beyond {@code delta}, with a choice of reduction. */
    default Tensor huberLoss(Tensor targets, double delta, Reduction reduction) {
        return PointwiseLosses.huber(this, targets, delta, reduction);
    }
}
