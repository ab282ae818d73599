package dev.mezzo.tests;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;

/** Numbers and tensors for one call. Most are ordinary and agree in size, or few calls would pass the first check. */
final class WildValues {
    private static final List<Long> EXTREMES = List.of(
            -100L,
            32L,
            40L,
            (long) Integer.MIN_VALUE,
            (long) Integer.MAX_VALUE,
            1L << 32,
            1L << 47,
            Long.MIN_VALUE,
            Long.MAX_VALUE);
    private static final List<Double> ODD_REALS =
            List.of(-1.0, 1e300, 1e-300, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY);
    private static final List<DType> DTYPES = List.of(DType.values());

    private final Random random;

    /** One in this many choices is odd. */
    private final int rarity;

    private final int usualSize;
    private final long[] usualShape;
    private final DType usualDtype;

    WildValues(long seed) {
        // Neighbouring seeds would start alike.
        random = new Random(seed * 0x9E3779B97F4A7C15L);
        rarity = oneOf(List.of(3, 6, 30));
        usualSize = oneOf(List.of(1, 2, 2, 3));
        usualShape = shape();
        usualDtype = oneIn(2) ? oneOf(List.of(DType.F32, DType.BF16, DType.F16)) : oneOf(DTYPES);
    }

    <T> T oneOf(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    boolean oneIn(int count) {
        return random.nextInt(count) == 0;
    }

    boolean rarely() {
        return oneIn(rarity);
    }

    int count() {
        return oneIn(2) ? usualSize : random.nextInt(4);
    }

    long whole() {
        return rarely() ? oneOf(EXTREMES) : oneIn(3) ? usualSize : random.nextInt(-2, 4);
    }

    double real() {
        return rarely() ? oneOf(ODD_REALS) : oneOf(List.of(0.0, 0.1, 0.5, 1.0, 1.0, 2.0));
    }

    String text() {
        return oneOf(List.of(
                "", " ", "matmul", "reshape", "bf16", "mine", "int8", "mezzo-policy 1", "0", "0.weight", "%s\n"));
    }

    DType dtype() {
        return oneIn(3) ? oneOf(DTYPES) : usualDtype;
    }

    MemorySegment segment() {
        long elements = oneIn(2) ? Shape.of(usualShape).numel() : count();
        long bytes = elements * dtype().byteSize();
        MemorySegment misaligned =
                MemorySegment.ofArray(new byte[(int) bytes + 1]).asSlice(1);
        return rarely() ? misaligned.asReadOnly() : misaligned;
    }

    private long[] shape() {
        return LongStream.generate(() -> rarely() ? random.nextInt(4) : usualSize)
                .limit(random.nextInt(5))
                .toArray();
    }

    Tensor tensor() {
        try (var _ = Autograd.on()) {
            long[] shape = rarely() ? shape() : usualShape;
            shape = oneIn(5) ? Arrays.copyOf(shape, random.nextInt(shape.length + 1)) : shape;
            DType dtype = rarely() ? oneOf(DTYPES) : oneIn(5) ? oneOf(List.of(DType.I64, DType.BOOL)) : usualDtype;
            Tensor tensor = oneIn(8 * rarity)
                    ? Tensor.zeros(dtype, 1L << 40, 0).transpose(0, random.nextInt(2))
                    : filled(dtype, shape);
            tensor.requiresGrad(dtype.isFloating() && oneIn(2));
            if (tensor.requiresGrad() && oneIn(2)) {
                tensor.backward(tensor.onesLike());
            }
            if (oneIn(8 * rarity)) {
                tensor.free();
            }
            return tensor;
        }
    }

    /** Returns any values, at any strides: stepped from an offset, transposed or expanded. */
    Tensor filled(DType dtype, long... shape) {
        long count = Shape.of(shape).numel();
        double[] values = random.doubles(2 * count + 1, rarely() ? -2 : 0, 2).toArray();
        if (rarely()) {
            values[random.nextInt(values.length)] = dtype.isFloating() ? real() : (double) whole();
        }
        Tensor all = Tensor.of(values).to(dtype);
        return switch (count == 0 ? 0 : random.nextInt(6)) {
            case 1 -> all.slice(0, 1, values.length, 2).reshape(shape);
            case 2 -> all.select(0, -1).expand(shape);
            case 3 ->
                all.slice(0, 0, count).reshape(shape).transpose(0, -1).copy().transpose(0, -1);
            default -> all.slice(0, 0, count).reshape(shape).copy();
        };
    }
}
