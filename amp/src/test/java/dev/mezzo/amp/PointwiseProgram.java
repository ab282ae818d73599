package dev.mezzo.amp;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.BOOL;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/**
 * A random program of mostly pointwise operations, which writes down all that it can see: values, dtypes, strides and
 * errors. Two runs from one seed make the same choices.
 */
final class PointwiseProgram {
    private static final List<DType> FLOATS = List.of(F32, F32, F32, BF16, F16, F64);
    private static final double[] NUMBERS = {2, 3, 0.5, -1, 0, 0.044715, 1e-9, 1e30};
    private static final double[] EXTREMES = {0, -0.0, 1e-40, 7e4, -3e38, Double.NaN, Double.POSITIVE_INFINITY};

    private static final List<UnaryOperator<Tensor>> UNARY = List.of(
            Tensor::neg,
            Tensor::abs,
            Tensor::sign,
            Tensor::floor,
            Tensor::round,
            Tensor::sqrt,
            Tensor::rsqrt,
            Tensor::exp,
            Tensor::expm1,
            Tensor::log,
            Tensor::log1p,
            Tensor::sin,
            Tensor::cos,
            Tensor::tanh,
            Tensor::sigmoid,
            Tensor::erf,
            Tensor::relu,
            Tensor::gelu,
            Tensor::geluTanh,
            Tensor::silu,
            Tensor::softplus,
            Tensor::logicalNot,
            Tensor::isNaN,
            Tensor::isFinite,
            Tensor::copy,
            x -> x.elu(1),
            x -> x.leakyRelu(0.1),
            x -> x.clamp(-0.7, 0.7),
            x -> x.dropout(0.25, Generator.seeded(1)));

    private static final List<BinaryOperator<Tensor>> BINARY = List.of(
            Tensor::add,
            Tensor::add,
            Tensor::sub,
            Tensor::mul,
            Tensor::mul,
            Tensor::div,
            Tensor::pow,
            Tensor::floorDiv,
            Tensor::remainder,
            Tensor::maximum,
            Tensor::minimum,
            Tensor::eq,
            Tensor::ne,
            Tensor::lt,
            Tensor::ge,
            Tensor::logicalAnd,
            Tensor::logicalXor);

    private static final List<BiConsumer<Tensor, Tensor>> IN_PLACE = List.of(
            Tensor::addInPlace,
            Tensor::mulInPlace,
            Tensor::divInPlace,
            Tensor::copyInPlace,
            (x, y) -> x.addInPlace(y, -0.1),
            (x, _) -> x.fillInPlace(0.3),
            (x, _) -> x.clampInPlace(-1, 1));

    private static final List<UnaryOperator<Tensor>> VIEWS = List.of(
            Tensor::detach,
            Tensor::contiguous,
            x -> x.select(0, 1),
            x -> x.slice(-1, 1, 2),
            x -> x.flatten().reshape(x.shape().toArray()),
            x -> x.transpose(0, -1).mul(3).transpose(0, -1),
            x -> x.transpose(0, -1).to(BF16).transpose(0, -1));

    private static final List<BinaryOperator<Tensor>> OTHERS = List.of(
            (x, _) -> x.sum(),
            (x, _) -> x.mean(),
            (x, _) -> x.sum(0),
            (x, _) -> x.mean(new int[] {-1}, true),
            (x, _) -> x.max(0),
            (x, _) -> x.any(0),
            (x, _) -> x.variance(1, 0),
            (x, _) -> x.norm(2, 0),
            (x, _) -> x.logsumexp(0),
            (x, _) -> x.softmax(-1),
            (x, _) -> x.normalize(-1),
            (x, _) -> x.batchNorm(null, null, null, null, true, 0.1, 1e-5),
            Tensor::mseLoss,
            Tensor::huberLoss,
            Tensor::binaryCrossEntropyWithLogits,
            (x, y) -> x.linear(y.slice(0, 0, 1).expand(x.size(-1), -1), null));

    final List<Object> seen = new ArrayList<>();
    int gradients;
    private final SplittableRandom random;
    private final long rows;
    private final long columns;
    private final List<Tensor> inputs = new ArrayList<>();
    private final List<Tensor> values = new ArrayList<>();

    PointwiseProgram(long seed) {
        random = new SplittableRandom(seed);
        long[] sizes =
                pick(List.of(new long[] {67, 65}, new long[] {520, 8}, new long[] {5, 1024}, new long[] {20, 600}));
        rows = sizes[0];
        columns = sizes[1];
        for (int i = 0; i < 5; i++) {
            inputs.add(input(i == 0 ? 0 : random.nextInt(8)));
        }
        values.addAll(inputs);
    }

    private <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    private DType anyDtype() {
        return random.nextInt(4) == 0 ? pick(List.of(DType.values())) : pick(FLOATS);
    }

    private Tensor input(int arrangement) {
        Tensor input = switch (arrangement) {
            case 1 -> drawn(columns, rows).transpose(0, 1);
            case 2 -> drawn(rows, columns + 5).slice(1, 3, columns + 3);
            case 3 -> drawn(columns);
            case 4 -> drawn(rows, 1);
            default -> drawn(rows, columns);
        };
        return input.requiresGrad(FLOATS.contains(input.dtype()) && random.nextInt(3) > 0);
    }

    private Tensor drawn(long... sizes) {
        boolean extreme = random.nextInt(4) == 0;
        double[] numbers = new double[(int) Shape.of(sizes).numel()];
        Arrays.setAll(
                numbers,
                _ -> extreme && random.nextInt(50) == 0
                        ? EXTREMES[random.nextInt(EXTREMES.length)]
                        : random.nextDouble(-3, 3));
        return Tensor.of(numbers, sizes).to(anyDtype());
    }

    /** Mostly a recent value, so that chains grow. */
    private Tensor value() {
        return random.nextBoolean() ? values.getLast() : pick(values);
    }

    /** Returns a few of the values. */
    List<Tensor> forward(int steps) {
        for (int i = 0; i < steps; i++) {
            attempt(this::step);
        }
        return List.of(values.getLast(), pick(values), pick(values)).stream()
                .filter(x -> attempt(x::detach))
                .toList();
    }

    private void step() {
        Tensor x = value();
        Tensor y = value();
        double number = NUMBERS[random.nextInt(NUMBERS.length)];
        switch (random.nextInt(20)) {
            case 0, 1, 2, 3 -> values.add(pick(UNARY).apply(x));
            case 4, 5, 6, 7, 8 -> values.add(pick(BINARY).apply(x, y));
            case 9 -> values.add(random.nextBoolean() ? x.mul(number) : x.add(number));
            case 10 -> values.add(x.pow(number));
            case 11 -> values.add(Tensor.where(x.gt(y), value(), y));
            case 12 -> values.add(random.nextBoolean() ? x.to(anyDtype()) : x.maskedFill(y.to(BOOL), number));
            case 13 -> values.add(pick(VIEWS).apply(x));
            case 14, 15 -> values.add(pick(OTHERS).apply(x, y));
            case 16, 17 -> {
                try (var _ = Autograd.off()) {
                    pick(IN_PLACE).accept(random.nextInt(4) == 0 ? x.select(0, 0) : x, y);
                }
            }
            case 18 -> look(x);
            default -> {
                Tensor freed = pick(values);
                freed.free();
                if (random.nextInt(4) > 0 && values.size() > 1) {
                    values.remove(freed);
                }
            }
        }
    }

    void backward(List<Tensor> results) {
        results.forEach(this::look);
        for (Tensor result : results) {
            try (var _ = Autograd.keepGraph()) {
                attempt(() -> result.backward(drawn(result.shape().toArray())));
            }
        }
        for (Tensor input : inputs) {
            attempt(() -> {
                look(input);
                Tensor gradient = input.grad();
                if (gradient != null) {
                    gradients++;
                    look(gradient);
                }
            });
        }
    }

    /** A NaN counts as any other. */
    private void look(Tensor x) {
        seen.add(List.of(x.dtype(), x.nominalDtype(), x.shape(), x.isContiguous(), x.requiresGrad()));
        seen.add(
                x.dtype().isFloating()
                        ? Arrays.stream(x.toDoubleArray())
                                .mapToLong(Double::doubleToLongBits)
                                .toArray()
                        : x.toLongArray());
    }

    private boolean attempt(Runnable action) {
        try {
            action.run();
            return true;
        } catch (IllegalArgumentException | IllegalStateException | IndexOutOfBoundsException e) {
            seen.add(e.toString());
            return false;
        }
    }
}
