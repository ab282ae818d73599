package dev.mezzo.tensor;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.kernels.internal.pointwise.Draws;
import dev.mezzo.kernels.internal.pointwise.Shuffle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.ops.layout.Factories;
import dev.mezzo.tensor.internal.saved.Recomputation;
import dev.mezzo.tensor.spi.States;
import java.util.Map;

/**
 * A source of random tensors. Each element is a function of the seed and a counter (SplitMix64), so the same calls
 * give the same numbers on any machine and thread count. Safe for many threads; not for cryptography.
 */
public final class Generator implements Stateful {
    private long seed;
    private long drawn;

    private Generator(long seed) {
        this.seed = seed;
    }

    /** Returns a generator at the start of the sequence that {@code seed} names. */
    public static Generator seeded(long seed) {
        return new Generator(seed);
    }

    /** Reserves the next {@code count} numbers. */
    Draws reserve(long count) {
        return Recomputation.draw(() -> advance(count));
    }

    private synchronized Draws advance(long count) {
        Draws draws = new Draws(seed, drawn);
        drawn += count;
        return draws;
    }

    /** Returns 64 random bits. */
    public long nextLong() {
        return reserve(1).bitsAt(0);
    }

    /** Returns f32 values spread evenly from 0 up to, and never reaching, 1. */
    public Tensor rand(long... shape) {
        return uniform(0, 1, shape);
    }

    /** Returns f32 values spread evenly from {@code low} up to, and never reaching, {@code high}, if any lies there. */
    public Tensor uniform(double low, double high, long... shape) {
        if (!(low <= high && Float.isFinite((float) low) && Float.isFinite((float) high))) {
            throw new IllegalArgumentException(
                    "uniform: %s to %s is no range of finite f32 values; put the lower bound first"
                            .formatted(low, high));
        }
        Shape sizes = Shape.of(shape);
        Draws draws = reserve(sizes.numel());
        // Rounding must not carry a value across a bound.
        float least = (double) (float) low < low ? Math.nextUp((float) low) : (float) low;
        float most = (double) (float) high < high ? (float) high : Math.nextDown((float) high);
        return Factories.filled(
                DType.F32,
                sizes,
                out -> draws.uniform(out, low, high, least > most ? low : least, least > most ? low : most));
    }

    /** Returns f32 values from the standard normal distribution. */
    public Tensor randn(long... shape) {
        return normal(0, 1, shape);
    }

    /** Returns f32 values from a normal distribution. */
    public Tensor normal(double mean, double std, long... shape) {
        if (!(std >= 0)) {
            throw new IllegalArgumentException("normal: the deviation is %s; pass 0 or more".formatted(std));
        }
        Shape sizes = Shape.of(shape);
        Draws draws = reserve(2 * sizes.numel());
        return Factories.filled(DType.F32, sizes, out -> draws.normal(out, mean, std));
    }

    /** Returns i64 values spread evenly from {@code low} up to, and never reaching, {@code high}. */
    public Tensor randint(long low, long high, long... shape) {
        if (low >= high) {
            throw new IllegalArgumentException(
                    "randint: there is no integer from %d up to %d; make high exceed low".formatted(low, high));
        }
        Shape sizes = Shape.of(shape);
        Draws draws = reserve(sizes.numel());
        return Factories.filled(DType.I64, sizes, out -> draws.integers(out, low, high - low));
    }

    /** Returns booleans that are each true with the given probability. */
    public Tensor bernoulli(double probability, long... shape) {
        if (!(probability >= 0 && probability <= 1)) {
            throw new IllegalArgumentException(
                    "bernoulli: %s is no probability; pass one from 0 to 1".formatted(probability));
        }
        Shape sizes = Shape.of(shape);
        Draws draws = reserve(sizes.numel());
        return Factories.filled(DType.BOOL, sizes, out -> draws.bernoulli(out, probability));
    }

    /** Returns the i64 numbers from 0 to {@code count - 1} in random order. */
    public Tensor randperm(long count) {
        Shape shape = Shape.of(count);
        return Scope.call(() -> Factories.filled(DType.I64, shape, out -> Shuffle.write(reserve(count), out)));
    }

    /** Draws one i64 index from each row of {@code weights}, which need not sum to 1. The last dimension goes. */
    public Tensor multinomial(Tensor weights) {
        return Scope.call(() -> {
            Tensor exact = weights.detach().to(DType.F64);
            if (exact.ge(0).logicalAnd(exact.isFinite()).all().item() == 0
                    || exact.sum(-1).gt(0).all().item() == 0) {
                throw new IllegalArgumentException(
                        "multinomial: the weights of shape %s have a negative or non-finite".formatted(weights.shape())
                                + " value, or a row of zeros; pass probabilities, not logits");
            }
            // Of exponential waiting times at these rates, each is the shortest with just its share of the weight.
            Draws draws = reserve(exact.shape().numel());
            Tensor waits = Factories.filled(DType.F64, exact.shape(), draws::waits);
            return exact.div(waits).argmax(-1);
        });
    }

    @Override
    public synchronized Map<String, Tensor> state() {
        return Map.of("position", Tensor.of(new long[] {seed, drawn}));
    }

    @Override
    public synchronized void loadState(Map<String, Tensor> state) {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> own = state();
            States.copy(state, own);
            long[] position = own.values().iterator().next().toLongArray();
            seed = position[0];
            drawn = position[1];
        }
    }
}
