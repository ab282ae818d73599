package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.stream.LongStream;

/** The sizes of a convolutional layer, from which its first parameters are drawn as PyTorch draws them. */
record Filters(String layer, long in, long out, int groups, boolean transposed, List<Integer> sides) {
    Filters {
        if (in < 1 || out < 1 || sides.stream().anyMatch(side -> side < 1) || in % groups != 0 || out % groups != 0) {
            String size =
                    sides.size() == 1 ? "length " + sides.getFirst() : sides.getFirst() + " by " + sides.getLast();
            throw new IllegalArgumentException(
                    "%s: cannot take %d channels to %d with filters of %s in %d group(s); use positive sizes, and channels that are multiples of the groups"
                            .formatted(layer, in, out, size, groups));
        }
    }

    Tensor weight(Generator generator) {
        LongStream channels = LongStream.of(transposed ? in : out, channelsOfOne());
        return generator.uniform(
                -bound(),
                bound(),
                LongStream.concat(channels, sides.stream().mapToLong(side -> side))
                        .toArray());
    }

    Tensor bias(Generator generator) {
        return generator.uniform(-bound(), bound(), out);
    }

    private long channelsOfOne() {
        return (transposed ? out : in) / groups;
    }

    private double bound() {
        return 1
                / Math.sqrt(sides.stream().mapToDouble(side -> side).reduce((double) channelsOfOne(), (a, b) -> a * b));
    }
}
