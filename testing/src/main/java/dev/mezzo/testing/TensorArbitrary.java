package dev.mezzo.testing;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.EdgeCases;
import net.jqwik.api.RandomGenerator;

/**
 * Generates tensors for jqwik's properties. An immutable value.
 *
 * {@snippet :
 * Arbitrary<TensorSample> inputs = TensorArbitrary.tensors().dtypes(DType.F32, DType.BF16).shape(ANY, 8).between(-4, 4);
 * }
 *
 * <p>Some tensors have only ordinary values. Others have zeros of both signs, subnormals, the largest values,
 * infinities, NaN, equal elements, and values at and beside a tie of a narrower dtype. A failing sample shrinks to
 * fewer elements and dimensions, the first layout and dtype, and values with fewer digits.
 */
public final class TensorArbitrary implements Arbitrary<TensorSample> {
    /** Stands in a {@link #shape} for a size that is generated. */
    public static final long ANY = -1;

    private static final int MAX_RANK = 8;
    private static final int USUAL_ELEMENTS = 1024;
    private static final int MOST_ELEMENTS = 1 << 20;
    private static final double[] SHARES_OF_UNUSUAL_VALUES = {0, 0.05, 0.5, 1};

    final List<DType> dtypes;
    final List<Arrangement> layouts;
    /** One pattern for each rank. */
    private final List<List<Long>> shapes;

    private final int minSize;
    private final int maxSize;
    private final double min;
    private final double max;

    private TensorArbitrary(
            List<DType> dtypes,
            List<Arrangement> layouts,
            List<List<Long>> shapes,
            int minSize,
            int maxSize,
            double min,
            double max) {
        this.dtypes = dtypes;
        this.layouts = layouts;
        this.shapes = shapes;
        this.minSize = minSize;
        this.maxSize = maxSize;
        this.min = min;
        this.max = max;
    }

    /** Starts with f32 tensors of any values and layout, with up to 3 dimensions of 0 to 130 elements. */
    public static TensorArbitrary tensors() {
        return new TensorArbitrary(
                        List.of(DType.F32),
                        List.of(Arrangement.values()),
                        List.of(),
                        0,
                        130,
                        Double.NEGATIVE_INFINITY,
                        Double.POSITIVE_INFINITY)
                .ranks(0, 3);
    }

    /** Chooses the dtypes, the simplest first. */
    public TensorArbitrary dtypes(DType... choices) {
        require(choices.length > 0, "dtypes: there are none; pass one or more");
        return new TensorArbitrary(List.of(choices), layouts, shapes, minSize, maxSize, min, max);
    }

    /** Chooses the layouts, the simplest first. */
    public TensorArbitrary layouts(Arrangement... choices) {
        require(choices.length > 0, "layouts: there are none; pass one or more");
        return new TensorArbitrary(dtypes, List.of(choices), shapes, minSize, maxSize, min, max);
    }

    /** Chooses the fewest and the most dimensions, in place of a {@link #shape}. */
    public TensorArbitrary ranks(int fewest, int most) {
        require(
                fewest >= 0 && fewest <= most && most <= MAX_RANK,
                "ranks: %d to %d is no range within 0 to %d; pass one that is".formatted(fewest, most, MAX_RANK));
        List<List<Long>> patterns = IntStream.rangeClosed(fewest, most)
                .mapToObj(rank -> Collections.nCopies(rank, ANY))
                .toList();
        return new TensorArbitrary(dtypes, layouts, patterns, minSize, maxSize, min, max);
    }

    /** Chooses the shape, in which {@link #ANY} is a generated size, in place of {@link #ranks}. */
    public TensorArbitrary shape(long... sizes) {
        require(
                sizes.length <= MAX_RANK && LongStream.of(sizes).allMatch(size -> size >= ANY),
                "shape: %s is no shape; pass up to %d sizes, each ANY or 0 or more"
                        .formatted(Arrays.toString(sizes), MAX_RANK));
        return new TensorArbitrary(
                dtypes, layouts, List.of(LongStream.of(sizes).boxed().toList()), minSize, maxSize, min, max);
    }

    /** Bounds each generated size. Together they stay within 1,024 elements, or {@code largest} if that is more, where they can. */
    public TensorArbitrary sizes(int smallest, int largest) {
        require(
                smallest >= 0 && smallest <= largest,
                "sizes: %d to %d is no range of sizes; pass 0 or more, the smaller first".formatted(smallest, largest));
        return new TensorArbitrary(dtypes, layouts, shapes, smallest, largest, min, max);
    }

    /** Keeps the values within two bounds, both included. It leaves out NaN unless both are infinite. */
    public TensorArbitrary between(double lowest, double highest) {
        require(
                lowest <= highest,
                "between: %s to %s is no range; pass two numbers, the smaller first".formatted(lowest, highest));
        return new TensorArbitrary(dtypes, layouts, shapes, minSize, maxSize, lowest, highest);
    }

    /** Leaves out infinities and NaN. */
    public TensorArbitrary finite() {
        return between(Math.max(min, -Double.MAX_VALUE), Math.min(max, Double.MAX_VALUE));
    }

    @Override
    public RandomGenerator<TensorSample> generator(int genSize) {
        for (DType dtype : dtypes) {
            require(
                    range(dtype).contains(range(dtype).simplest()),
                    "between: %s has no value from %s to %s; widen the range, or leave out that dtype"
                            .formatted(dtype, min, max));
        }
        for (List<Long> pattern : shapes) {
            double fewest = pattern.stream()
                    .mapToDouble(size -> Math.max(1, size == ANY ? minSize : size))
                    .reduce(1, (a, b) -> a * b);
            double most = pattern.stream()
                    .mapToDouble(size -> size == ANY ? 1 : size)
                    .reduce(pattern.contains(ANY) ? maxSize : 1, (a, b) -> a * b);
            require(
                    Math.max(fewest, most) <= MOST_ELEMENTS,
                    "generator: %s with sizes from %d to %d reaches over %d elements; choose smaller sizes"
                            .formatted(pattern.toString().replace("-1", "ANY"), minSize, maxSize, MOST_ELEMENTS));
        }
        return random -> new ShrinkableTensor(this, draw(random));
    }

    /** Returns none, since the generator draws unusual values and sizes itself. */
    @Override
    public EdgeCases<TensorSample> edgeCases(int maxEdgeCases) {
        return EdgeCases.none();
    }

    ValueRange range(DType dtype) {
        return new ValueRange(dtype, min, max);
    }

    boolean allows(long[] sizes) {
        return shapes.stream()
                .anyMatch(pattern -> pattern.size() == sizes.length
                        && IntStream.range(0, sizes.length)
                                .allMatch(dim -> pattern.get(dim) == ANY
                                        ? sizes[dim] >= minSize
                                        : pattern.get(dim) == sizes[dim]));
    }

    private TensorSample draw(Random random) {
        ValueRange range = range(oneOf(dtypes, random));
        Arrangement layout = oneOf(layouts, random);
        Shape shape = drawShape(random);
        double unusual = SHARES_OF_UNUSUAL_VALUES[random.nextInt(SHARES_OF_UNUSUAL_VALUES.length)];
        int repeated = layout == Arrangement.EXPANDED && shape.rank() > 0 ? random.nextInt(shape.rank()) : -1;
        int stride = repeated < 0 ? 0 : ShrinkableTensor.stride(shape, repeated);
        double[] values = new double[(int) shape.numel()];
        for (int i = 0; i < values.length; i++) {
            if (repeated >= 0 && i / stride % shape.size(repeated) > 0) {
                values[i] = values[i - stride];
            } else {
                values[i] = i > 0 && random.nextDouble() < unusual / 8
                        ? values[random.nextInt(i)]
                        : range.draw(random, unusual);
            }
        }
        return new TensorSample(range.dtype(), shape, layout, values);
    }

    private Shape drawShape(Random random) {
        long[] sizes = oneOf(shapes, random).stream().mapToLong(size -> size).toArray();
        List<Integer> free = new ArrayList<>(IntStream.range(0, sizes.length)
                .filter(dim -> sizes[dim] == ANY)
                .boxed()
                .toList());
        // The first to be drawn has the most room.
        Collections.shuffle(free, random);
        long room = Math.max(USUAL_ELEMENTS, maxSize);
        for (int dim : free) {
            long most = Math.clamp(random.nextBoolean() ? room : Math.min(room, minSize + 4L), minSize, maxSize);
            // An empty tensor tests little, so it is rare.
            long least = minSize == 0 && random.nextInt(16) > 0 ? Math.min(1, most) : minSize;
            sizes[dim] = random.nextInt(16) == 0 ? least : random.nextLong(least, most + 1);
            room /= Math.max(1, sizes[dim]);
        }
        return Shape.of(sizes);
    }

    private static <T> T oneOf(List<T> choices, Random random) {
        return choices.get(random.nextInt(choices.size()));
    }

    private static void require(boolean holds, String refusal) {
        if (!holds) {
            throw new IllegalArgumentException("TensorArbitrary." + refusal);
        }
    }
}
