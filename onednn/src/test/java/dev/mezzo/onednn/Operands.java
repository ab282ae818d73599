package dev.mezzo.onednn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import java.util.Random;

/** Seeded operands of quarters from -1 to 1, whose products sum exactly in f32 in any order. */
final class Operands {
    private final Random random;
    private final DType dtype;

    Operands(long seed, DType dtype) {
        this.random = new Random(seed);
        this.dtype = dtype;
    }

    int oneOf(int... sizes) {
        return sizes[random.nextInt(sizes.length)];
    }

    Tensor dense(long... shape) {
        long count = Shape.of(shape).numel();
        return Tensor.of(random.ints(count, -4, 5).mapToDouble(n -> n / 4.0).toArray(), shape)
                .to(dtype);
    }

    /** Returns matrices that are dense, transposed, cut from wider ones, spaced out or broadcast. */
    Tensor matrices(long batch, long rows, long columns) {
        return switch (random.nextInt(6)) {
            case 0 -> dense(batch, rows, columns);
            case 1 -> dense(batch, columns, rows).transpose(1, 2);
            case 2 -> dense(batch, rows, columns + 3).slice(2, 1, columns + 1);
            case 3 -> dense(batch, columns, rows + 5).slice(2, 3, rows + 3).transpose(1, 2);
            case 4 -> dense(batch, rows, 2 * columns).slice(2, 0, 2 * columns, 2);
            default -> dense(1, 1, columns).expand(batch, rows, columns);
        };
    }

    Tensor matrix(long rows, long columns) {
        return matrices(1, rows, columns).select(0, 0);
    }
}
