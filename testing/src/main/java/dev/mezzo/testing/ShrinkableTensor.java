package dev.mezzo.testing;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import java.util.Arrays;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import net.jqwik.api.Shrinkable;
import net.jqwik.api.ShrinkingDistance;

/**
 * Proposes simpler samples than a failing one. It cuts slices out of the sample, since jqwik's own shrinking of a shape
 * would draw the values again and lose the one that fails.
 */
record ShrinkableTensor(TensorArbitrary source, TensorSample value) implements Shrinkable<TensorSample> {
    @Override
    public Stream<Shrinkable<TensorSample>> shrink() {
        return Stream.<Supplier<Stream<TensorSample>>>of(
                        this::slices,
                        this::fewerDimensions,
                        this::earlierLayouts,
                        this::earlierDtypes,
                        this::clearedRuns,
                        this::simplerValues)
                .flatMap(Supplier::get)
                .<Shrinkable<TensorSample>>map(sample -> new ShrinkableTensor(source, sample))
                .filter(candidate -> candidate.distance().compareTo(distance()) < 0);
    }

    @Override
    public ShrinkingDistance distance() {
        double simplest = source.range(value.dtype()).simplest();
        return ShrinkingDistance.of(
                value.shape().numel()
                        + value.shape().rank()
                        + LongStream.of(value.shape().toArray()).sum(),
                source.layouts.indexOf(value.layout()),
                source.dtypes.indexOf(value.dtype()),
                Arrays.stream(value.values())
                        .filter(element -> Double.compare(element, simplest) != 0)
                        .mapToLong(ShrinkableTensor::complexity)
                        .sum());
    }

    /** Counts a value's sign, its set bits and the steps from its exponent to 0. */
    private static long complexity(double element) {
        if (!Double.isFinite(element)) {
            return element > 0 ? 2000 : element < 0 ? 2001 : 2002;
        }
        long bits = Double.doubleToLongBits(element);
        return element == 0
                ? 1
                : 2L + (bits >>> 63) + 2L * Long.bitCount(bits << 12) + Math.abs(Math.getExponent(element));
    }

    /** Returns how far apart neighbours along a dimension are, in row-major order. */
    static int stride(Shape shape, int dim) {
        return (int) LongStream.of(shape.toArray()).skip(dim + 1L).reduce(1, (a, b) -> a * b);
    }

    /** Returns the length, then its half, its quarter and so on, rounded up, down to 1. */
    private static IntStream halvings(int length) {
        return IntStream.iterate(length, run -> run > 0, run -> run == 1 ? 0 : (run + 1) / 2);
    }

    private Stream<TensorSample> slices() {
        Shape shape = value.shape();
        return IntStream.range(0, shape.rank()).boxed().flatMap(dim -> {
            int size = (int) shape.size(dim);
            // Never down to nothing, since an empty tensor hides what went wrong.
            return halvings(size)
                    .skip(1)
                    .boxed()
                    .flatMap(run -> IntStream.iterate(0, start -> start < size, start -> start + run)
                            .boxed()
                            .flatMap(start -> without(dim, start, Math.min(size, start + run))));
        });
    }

    private Stream<TensorSample> without(int dim, int start, int end) {
        long[] sizes = value.shape().toArray();
        int size = (int) sizes[dim];
        sizes[dim] -= end - start;
        if (!source.allows(sizes)) {
            return Stream.empty();
        }
        int stride = stride(value.shape(), dim);
        double[] values = value.values();
        return Stream.of(with(
                Shape.of(sizes),
                IntStream.range(0, values.length)
                        .filter(i -> i / stride % size < start || i / stride % size >= end)
                        .mapToDouble(i -> values[i])
                        .toArray()));
    }

    private Stream<TensorSample> fewerDimensions() {
        long[] sizes = value.shape().toArray();
        return IntStream.range(0, sizes.length)
                .filter(dropped -> sizes[dropped] == 1)
                .mapToObj(dropped -> IntStream.range(0, sizes.length)
                        .filter(dim -> dim != dropped)
                        .mapToLong(dim -> sizes[dim])
                        .toArray())
                .filter(source::allows)
                .map(fewer -> with(Shape.of(fewer), value.values()));
    }

    private Stream<TensorSample> earlierLayouts() {
        return source.layouts.stream()
                .takeWhile(layout -> layout != value.layout())
                .map(layout -> new TensorSample(value.dtype(), value.shape(), layout, value.values()));
    }

    private Stream<TensorSample> earlierDtypes() {
        return source.dtypes.stream().takeWhile(dtype -> dtype != value.dtype()).map(this::cast);
    }

    private TensorSample cast(DType dtype) {
        ValueRange range = source.range(dtype);
        double[] values = Arrays.stream(value.values())
                .map(range::round)
                .map(element -> range.contains(element) ? element : range.simplest())
                .toArray();
        return new TensorSample(dtype, value.shape(), value.layout(), values);
    }

    private Stream<TensorSample> clearedRuns() {
        int count = (int) value.shape().numel();
        double simplest = source.range(value.dtype()).simplest();
        return halvings(count)
                .boxed()
                .flatMap(run -> IntStream.iterate(0, start -> start < count, start -> start + run)
                        .mapToObj(start -> {
                            double[] values = value.values();
                            Arrays.fill(values, start, Math.min(count, start + run), simplest);
                            return with(value.shape(), values);
                        }));
    }

    /** Equal elements change together, since the failure or the layout may depend on their being equal. */
    private Stream<TensorSample> simplerValues() {
        ValueRange range = source.range(value.dtype());
        double[] values = value.values();
        Function<Double, Stream<TensorSample>> replacements = old -> simplerThan(old)
                .map(range::round)
                .filter(next -> range.contains(next) && complexity(next) < complexity(old))
                .distinct()
                .mapToObj(next -> with(
                        value.shape(),
                        Arrays.stream(values)
                                .map(each -> Double.compare(each, old) == 0 ? next : each)
                                .toArray()));
        return Arrays.stream(values).distinct().boxed().flatMap(replacements);
    }

    private static DoubleStream simplerThan(double element) {
        int exponent = Math.getExponent(element);
        long bits = Double.doubleToLongBits(element);
        return Stream.of(
                        DoubleStream.of(
                                0,
                                1,
                                Math.abs(element),
                                Math.rint(element),
                                Math.scalb(Math.signum(element), exponent + 1)),
                        IntStream.range(0, 52)
                                .mapToDouble(kept -> Double.longBitsToDouble(bits & (-1L << (52 - kept)))),
                        halvings(Math.abs(exponent))
                                .mapToDouble(step -> Math.scalb(element, exponent > 0 ? -step : step)),
                        IntStream.range(0, 52).mapToDouble(bit -> Double.longBitsToDouble(bits & ~(1L << bit))))
                .flatMapToDouble(candidates -> candidates);
    }

    private TensorSample with(Shape shape, double[] values) {
        return new TensorSample(value.dtype(), shape, value.layout(), values);
    }
}
