package dev.mezzo.core.internal;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.Shape;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class LayoutTest {
    @Example
    void viewsMoveNoData() {
        Layout matrix = Layout.contiguous(Shape.of(2, 3));
        assertThat(places(matrix.permute(1, 0))).containsExactly(0, 3, 1, 4, 2, 5);
        assertThat(places(matrix.slice(1, 0, 2, 2))).containsExactly(0, 2, 3, 5);
        assertThat(places(matrix.slice(0, 1, 1, 1).expand(Shape.of(2, 3)))).containsExactly(3, 4, 5, 3, 4, 5);
    }

    @Property(seed = "1", tries = 500)
    void offsetsMergingAndExtentAgreeWithCountingThroughTheStrides(@ForAll long seed) {
        Layout layout = randomView(new Random(seed));
        long[] expected = places(layout);
        assertThat(LongStream.range(0, expected.length).map(layout::offsetOf).toArray())
                .isEqualTo(expected);
        assertThat(places(layout.merged())).isEqualTo(expected);
        assertThat(layout.end()).isEqualTo(Arrays.stream(expected).max().orElseThrow() + 1);
        assertThat(layout.overlapsItself())
                .isEqualTo(Arrays.stream(expected).distinct().count() < expected.length);
    }

    @Property(seed = "2", tries = 2000)
    void reshapeGivesAViewExactlyWhenStridesCanDescribeOne(@ForAll long seed) {
        Random random = new Random(seed);
        Layout layout = randomView(random);
        long[] expected = places(layout);
        long[] sizes = {1, 1, 1};
        for (long rest = expected.length, factor = 2; rest > 1; factor++) {
            for (; rest % factor == 0; rest /= factor) {
                sizes[random.nextInt(3)] *= factor;
            }
        }
        // If any strides serve, they are the distances from the first element to its neighbours.
        long[] neighbours = {sizes[1] * sizes[2], sizes[2], 1};
        long[] strides = IntStream.range(0, 3)
                .mapToLong(dim -> sizes[dim] == 1 ? 0 : expected[(int) neighbours[dim]] - expected[0])
                .toArray();
        Layout reshaped = layout.reshape(Shape.of(sizes));
        if (Arrays.equals(places(expected[0], sizes, strides), expected)) {
            assertThat(places(reshaped)).isEqualTo(expected);
        } else {
            assertThat(reshaped).isNull();
        }
    }

    private static Layout randomView(Random random) {
        Layout layout = Layout.contiguous(
                Shape.of(random.longs(random.nextInt(1, 5), 1, 6).toArray()));
        for (int dim = 0; dim < layout.rank(); dim++) {
            if (random.nextInt(4) == 0) {
                long start = random.nextLong(layout.size(dim));
                long step = random.nextLong(1, 3);
                layout = layout.slice(dim, start, Math.ceilDiv(layout.size(dim) - start, step), step);
            }
        }
        if (random.nextBoolean()) {
            List<Integer> order =
                    new ArrayList<>(IntStream.range(0, layout.rank()).boxed().toList());
            Collections.shuffle(order, random);
            layout = layout.permute(order.stream().mapToInt(Integer::intValue).toArray());
        }
        return random.nextInt(4) == 0 ? layout.expand(Shapes.splice(layout.shape(), 0, 0, 2)) : layout;
    }

    private static long[] places(Layout layout) {
        return places(layout.offset(), layout.shape().toArray(), layout.strides());
    }

    private static long[] places(long offset, long[] sizes, long[] strides) {
        LongStream places = LongStream.of(offset);
        for (int dim = 0; dim < sizes.length; dim++) {
            long size = sizes[dim];
            long stride = strides[dim];
            places = places.flatMap(place -> LongStream.range(0, size).map(i -> place + i * stride));
        }
        return places.toArray();
    }
}
