package dev.mezzo.testing;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A tensor as an immutable value on the heap, which a {@link TensorArbitrary} generates. jqwik keeps its samples from
 * one try to the next, to shrink and report them, and a tensor would be freed or changed by then.
 */
public final class TensorSample {
    private static final int MOST_PRINTED = 64;

    private final DType dtype;
    private final Shape shape;
    private final Arrangement layout;
    private final double[] values;

    TensorSample(DType dtype, Shape shape, Arrangement layout, double[] values) {
        this.dtype = dtype;
        this.shape = shape;
        this.layout = layout;
        this.values = values;
    }

    /** Makes the tensor, anew at each call. */
    public Tensor tensor() {
        try (var _ = MemoryScope.open()) {
            Tensor wide = dtype.isFloating()
                    ? Tensor.of(values)
                    : Tensor.of(Arrays.stream(values)
                            .mapToLong(value -> (long) value)
                            .toArray());
            return layout.of(wide.reshape(shape.toArray()).to(dtype)).keep();
        }
    }

    /** Returns the tensor's dtype. */
    public DType dtype() {
        return dtype;
    }

    /** Returns the tensor's shape. */
    public Shape shape() {
        return shape;
    }

    /** Returns how the tensor lies in memory. */
    public Arrangement layout() {
        return layout;
    }

    /** Returns the elements in row-major order, as {@link Tensor#toDoubleArray} would. */
    public double[] values() {
        return values.clone();
    }

    /** Prints the fewest digits that Java reads back as the same value. */
    static String print(double value, DType dtype) {
        if (!dtype.isFloating() && value == Math.rint(value)) {
            return Long.toString((long) value);
        }
        return dtype != DType.F64 && (double) (float) value == value
                ? Float.toString((float) value)
                : Double.toString(value);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof TensorSample that
                && dtype == that.dtype
                && shape.equals(that.shape)
                && layout == that.layout
                && Arrays.equals(values, that.values);
    }

    @Override
    public int hashCode() {
        return Objects.hash(dtype, shape, layout, Arrays.hashCode(values));
    }

    @Override
    public String toString() {
        return Arrays.stream(values)
                .limit(MOST_PRINTED)
                .mapToObj(value -> print(value, dtype))
                .collect(Collectors.joining(
                        ", ",
                        "%s %s %s {".formatted(dtype, shape, layout),
                        values.length > MOST_PRINTED ? ", ...}" : "}"));
    }
}
