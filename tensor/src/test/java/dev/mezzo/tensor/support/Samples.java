package dev.mezzo.tensor.support;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.Arrangement;
import java.util.List;
import java.util.Random;

/** Seeded choices of sizes, dtypes, layouts and values. */
public final class Samples {
    /** Those in which every element has memory of its own, so that any values fit and may be written to. */
    public static final List<Arrangement> LAYOUTS =
            List.of(Arrangement.CONTIGUOUS, Arrangement.REVERSED, Arrangement.STEPPED, Arrangement.SLICED);

    public final Random random;

    public Samples(long seed) {
        // Neighbouring seeds would start alike.
        random = new Random(seed * 0x9E3779B97F4A7C15L);
    }

    public static Tensor vector(float... values) {
        return Tensor.of(values);
    }

    public <T> T oneOf(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    public int size(int... choices) {
        return choices[random.nextInt(choices.length)];
    }

    public DType floating() {
        return oneOf(List.of(DType.F32, DType.F32, DType.BF16, DType.F16));
    }

    public Tensor arranged(Tensor values) {
        return oneOf(LAYOUTS).of(values);
    }

    /** Multiples of 1/4 from -2 to 2: exact even in fp8, and f32 adds their products exactly in any order. */
    public Tensor quarters(DType dtype, long... shape) {
        double[] values = random.ints(Shape.of(shape).numel(), -8, 9)
                .mapToDouble(i -> i / 4.0)
                .toArray();
        return arranged(Tensor.of(values).reshape(shape).to(dtype));
    }

    /** Values from -2 to 2 that use all the digits of their dtype. */
    public Tensor reals(DType dtype, long... shape) {
        return arranged(Tensor.of(random.doubles(Shape.of(shape).numel(), -2, 2).toArray())
                .reshape(shape)
                .to(dtype));
    }
}
