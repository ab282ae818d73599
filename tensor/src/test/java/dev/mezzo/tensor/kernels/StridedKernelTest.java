package dev.mezzo.tensor.kernels;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.support.Samples;
import dev.mezzo.testing.Tolerance;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;

/** Operands of every width and order, larger than the bands and vectors that move them, against plain indexing. */
class StridedKernelTest {
    private static final List<DType> DTYPES =
            List.of(DType.U8, DType.I16, DType.I32, DType.I64, DType.BF16, DType.F16, DType.F32, DType.F64);
    private static final int[] SHORT = {1, 2, 3, 4, 7, 8, 9};
    private static final int[] LONG = {15, 16, 17, 31, 33, 64, 65, 130};

    /** Small whole numbers in three dimensions, which every dtype holds exactly. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared or hashed.
    private record Box(long[] shape, double[] values) {
        static Box of(Samples samples) {
            List<Integer> sizes = new ArrayList<>(
                    samples.random.nextBoolean()
                            ? List.of(samples.size(SHORT), samples.size(LONG), samples.size(LONG))
                            : List.of(samples.size(1, 2), samples.size(3, 9, 17, 33), samples.size(513, 600, 1100)));
            Collections.shuffle(sizes, samples.random);
            return of(samples, sizes.stream().mapToLong(size -> size).toArray(), 100);
        }

        static Box of(Samples samples, long[] shape, long bound) {
            return new Box(
                    shape,
                    samples.random
                            .longs(Shape.of(shape).numel(), 0, bound)
                            .mapToDouble(value -> (double) value)
                            .toArray());
        }

        /** Lays the dimensions out in any order, with or without gaps. */
        Tensor tensor(Samples samples, DType dtype) {
            List<Integer> order = new ArrayList<>(List.of(0, 1, 2));
            Collections.shuffle(order, samples.random);
            Tensor stored = samples.arranged(
                    Tensor.of(values, shape).to(dtype).permute(order.get(0), order.get(1), order.get(2)));
            return stored.permute(order.indexOf(0), order.indexOf(1), order.indexOf(2));
        }

        long stride(int dim) {
            return LongStream.of(shape).skip(dim + 1).reduce(1, (a, b) -> a * b);
        }

        long coordinate(int index, int dim) {
            return index / stride(dim) % shape[dim];
        }

        /** Returns the index of the element that differs from another only along one dimension. */
        int moved(int index, int dim, long coordinate) {
            return (int) (index + (coordinate - coordinate(index, dim)) * stride(dim));
        }

        double[] each(IntToDoubleFunction valueAt) {
            return IntStream.range(0, values.length).mapToDouble(valueAt).toArray();
        }

        double[] alongEach(int dim, ToDoubleFunction<double[]> fold) {
            return IntStream.range(0, values.length)
                    .filter(index -> coordinate(index, dim) == 0)
                    .mapToDouble(index -> fold.applyAsDouble(LongStream.range(0, shape[dim])
                            .mapToDouble(place -> values[moved(index, dim, place)])
                            .toArray()))
                    .toArray();
        }
    }

    private static void assertValues(double[] expected, Tensor actual) {
        assertArrayEquals(expected, actual.toDoubleArray());
    }

    @Property(seed = "1", tries = 60, shrinking = ShrinkingMode.OFF)
    void copiesCastsAndArithmetic(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            Box a = Box.of(samples);
            Box b = Box.of(samples, a.shape, 100);
            DType dtype = samples.oneOf(DTYPES);
            Tensor x = a.tensor(samples, dtype);
            Tensor y = b.tensor(samples, dtype);
            int dim = samples.size(0, 1, 2);
            double[] sums = a.each(i -> a.values[i] + b.values[i]);

            assertValues(a.values, x.copy());
            assertValues(a.values, x.to(samples.oneOf(DTYPES)));
            assertValues(sums, x.add(y));
            assertThat(x.contiguous().add(y).isContiguous()).isTrue();
            assertValues(
                    a.each(i -> Math.max(a.values[i], b.values[b.moved(i, dim, 0)])), x.maximum(y.slice(dim, 0, 1)));
            assertValues(
                    a.each(i -> (a.values[i] > 50) != (b.values[i] != 0) ? 1 : 0),
                    x.gt(50).logicalXor(y));
            assertValues(a.each(i -> a.values[a.moved(i, dim, a.shape[dim] - 1 - a.coordinate(i, dim))]), x.flip(dim));
            assertValues(a.each(i -> a.coordinate(i, 2) - a.coordinate(i, 1) <= 2 ? a.values[i] : 0), x.tril(2));
            assertValues(sums, x.addInPlace(y));
            assertValues(b.values, x.copyInPlace(y));
        }
    }

    @Property(seed = "2", tries = 60, shrinking = ShrinkingMode.OFF)
    void foldsAndScans(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            Box a = Box.of(samples);
            Tensor x = a.tensor(samples, samples.oneOf(DTYPES));
            int dim = samples.size(0, 1, 2);
            double[] running = a.values.clone();
            for (int i = 0; i < running.length; i++) {
                running[i] += a.coordinate(i, dim) == 0 ? 0 : running[(int) (i - a.stride(dim))];
            }

            Tolerance.assertRoundedOnce(
                    a.alongEach(dim, line -> DoubleStream.of(line).sum()), x.sum(dim));
            Tolerance.assertRoundedOnce(running, x.cumsum(dim));
            assertValues(a.alongEach(dim, line -> DoubleStream.of(line).min().orElseThrow()), x.min(dim));
            assertValues(
                    a.alongEach(dim, line -> DoubleStream.of(line).allMatch(value -> value != 0) ? 1 : 0), x.all(dim));
            assertValues(
                    a.alongEach(
                            dim,
                            line -> IntStream.range(0, line.length)
                                    .reduce((best, i) -> line[i] > line[best] ? i : best)
                                    .orElseThrow()),
                    x.argmax(dim));
            assertValues(
                    a.alongEach(
                            dim,
                            line -> IntStream.range(0, line.length)
                                    .reduce((best, i) -> line[i] >= line[best] ? i : best)
                                    .orElseThrow()),
                    x.argsort(dim).select(dim, -1));
        }
    }

    @Property(seed = "3", tries = 40, shrinking = ShrinkingMode.OFF)
    void indexing(@ForAll long seed) {
        try (var _ = MemoryScope.open()) {
            Samples samples = new Samples(seed);
            Box a = Box.of(samples);
            int dim = samples.size(0, 1, 2);
            Box places = Box.of(samples, a.shape, a.shape[dim]);
            Tensor x = a.tensor(samples, samples.oneOf(List.of(DType.I64, DType.BF16, DType.F32, DType.F64)));
            Tensor indices = places.tensor(samples, DType.I64);
            double[] scattered = a.values.clone();
            for (int i = 0; i < scattered.length; i++) {
                scattered[a.moved(i, dim, (long) places.values[i])] += a.values[i];
            }

            assertValues(a.each(i -> a.values[a.moved(i, dim, (long) places.values[i])]), x.gather(dim, indices));
            assertValues(
                    a.each(i -> a.values[a.moved(i, dim, (long) places.values[(int) a.coordinate(i, dim)])]),
                    x.indexSelect(dim, indices.flatten().slice(0, 0, a.shape[dim])));
            Tolerance.assertRoundedOnce(scattered, x.scatterAdd(dim, indices, x));
            indices.select(0, 0)
                    .select(0, 0)
                    .select(0, 0)
                    .fillInPlace(samples.random.nextBoolean() ? -1 : a.shape[dim]);
            assertThatIndexOutOfBoundsException().isThrownBy(() -> x.gather(dim, indices));
        }
    }
}
