package dev.mezzo.testing;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Compares gradients with finite differences, like PyTorch's {@code gradcheck} and {@code gradgradcheck}.
 *
 * <p>Every floating input is checked, so let the function capture its constants. It runs twice for each element of
 * the inputs, and must be smooth around them. Inputs in f64 move by 1e-6, and gradients may be {@linkplain
 * Tolerance#scaled off by} 1e-6 of the largest. If an input or the result is in f32, those are 2^-8 and 2e-3.
 */
public final class GradientCheck {
    private static final int MOST_ELEMENTS = 1 << 16;

    private GradientCheck() {}

    /** Checks the gradient of a function of one tensor. */
    public static void assertGradients(UnaryOperator<Tensor> function, Tensor input) {
        assertGradients(inputs -> function.apply(inputs.getFirst()), List.of(input));
    }

    /** Checks the gradient by each floating input. */
    public static void assertGradients(Function<List<Tensor>, Tensor> function, List<Tensor> inputs) {
        assertGradients(function, inputs, usualTolerance(function, inputs));
    }

    /** As {@link #assertGradients(Function, List)}, within another tolerance. */
    public static void assertGradients(
            Function<List<Tensor>, Tensor> function, List<Tensor> inputs, Tolerance tolerance) {
        compare(function, inputs, tolerance, "assertGradients: the gradient by input %d"::formatted);
    }

    /** Checks the first and second gradients of a function of one tensor. */
    public static void assertSecondGradients(UnaryOperator<Tensor> function, Tensor input) {
        assertSecondGradients(inputs -> function.apply(inputs.getFirst()), List.of(input));
    }

    /** Checks the gradients, and then their own gradients by each floating input and by the gradient of the result. */
    public static void assertSecondGradients(Function<List<Tensor>, Tensor> function, List<Tensor> inputs) {
        assertSecondGradients(function, inputs, usualTolerance(function, inputs));
    }

    /** As {@link #assertSecondGradients(Function, List)}, within another tolerance. */
    public static void assertSecondGradients(
            Function<List<Tensor>, Tensor> function, List<Tensor> inputs, Tolerance tolerance) {
        assertGradients(function, inputs, tolerance);
        int count = inputs.size();
        try (var _ = MemoryScope.open();
                var _ = Autograd.on()) {
            List<Tensor> all = new ArrayList<>(inputs);
            all.add(weights(function.apply(leaves(inputs)), 1));
            compare(
                    given -> {
                        List<Tensor> own = given.subList(0, count);
                        List<Tensor> firsts = gradients(function.apply(own), given.getLast(), own);
                        return Tensor.cat(
                                firsts.stream()
                                        .map(first -> first.reshape(first.numel()))
                                        .toList(),
                                0);
                    },
                    all,
                    tolerance,
                    i -> "assertSecondGradients: the second gradient by "
                            + (i < count ? "input " + i : "the result's gradient"));
        }
    }

    /**
     * Returns, for each floating input, the central differences of {@code sum(weights * function(inputs))} by its
     * elements, in row-major order.
     */
    public static List<double[]> finiteDifferences(
            Function<List<Tensor>, Tensor> function, List<Tensor> inputs, Tensor weights) {
        try (var _ = MemoryScope.open();
                var _ = Autograd.on()) {
            List<Tensor> leaves = leaves(inputs);
            Tensor result = function.apply(leaves);
            if (!result.shape().equals(weights.shape())) {
                throw new IllegalArgumentException(
                        "GradientCheck: the weights have shape %s and the result %s; pass a weight for each element"
                                .formatted(weights.shape(), result.shape()));
            }
            double step = isCoarse(inputs, result) ? 0x1p-8 : 1e-6;
            List<double[]> slopes = new ArrayList<>();
            for (int which = 0; which < leaves.size(); which++) {
                if (leaves.get(which).requiresGrad()) {
                    slopes.add(slopes(function, leaves, which, weights.toDoubleArray(), step));
                }
            }
            return slopes;
        }
    }

    private static double[] slopes(
            Function<List<Tensor>, Tensor> function, List<Tensor> leaves, int which, double[] weights, double step) {
        FloatInfo format = FloatInfo.of(leaves.get(which).dtype());
        double[] values = leaves.get(which).toDoubleArray();
        double[] slopes = new double[values.length];
        for (int i = 0; i < values.length; i++) {
            double reach = Math.max(step, 256 * format.ulp(values[i]));
            double high = format.round(values[i] + reach), low = format.round(values[i] - reach);
            double[] above = moved(function, leaves, which, i, high), below = moved(function, leaves, which, i, low);
            for (int j = 0; j < weights.length; j++) {
                // An element that stays as it is counts for nothing, even if a mask made it infinite.
                slopes[i] += above[j] == below[j] ? 0 : weights[j] * (above[j] - below[j]) / (high - low);
            }
        }
        return slopes;
    }

    private static double[] moved(
            Function<List<Tensor>, Tensor> function, List<Tensor> leaves, int which, int index, double value) {
        try (var _ = MemoryScope.open()) {
            Tensor leaf = leaves.get(which);
            double[] values = leaf.toDoubleArray();
            values[index] = value;
            List<Tensor> inputs = new ArrayList<>(leaves);
            inputs.set(
                    which,
                    Tensor.of(values)
                            .reshape(leaf.shape().toArray())
                            .to(leaf.dtype())
                            .requiresGrad(true));
            return function.apply(inputs).toDoubleArray();
        }
    }

    private static void compare(
            Function<List<Tensor>, Tensor> function,
            List<Tensor> inputs,
            Tolerance tolerance,
            IntFunction<String> name) {
        try (var _ = MemoryScope.open();
                var _ = Autograd.on()) {
            List<Tensor> leaves = leaves(inputs);
            Tensor result = function.apply(leaves);
            Tensor weights = weights(result, 0);
            List<Tensor> gradients = gradients(result, weights, leaves);
            List<double[]> slopes = finiteDifferences(function, inputs, weights);
            int next = 0;
            for (int i = 0; i < leaves.size(); i++) {
                if (leaves.get(i).requiresGrad()) {
                    if (!Arrays.stream(slopes.get(next)).allMatch(Double::isFinite)) {
                        throw new AssertionError(
                                name.apply(i)
                                        + " cannot be checked, since the function is not finite around the inputs; move them inside its domain");
                    }
                    TensorAssertions.assertClose(
                            gradients.get(next),
                            slopes.get(next),
                            tolerance,
                            name.apply(i) + ", against finite differences");
                    next++;
                }
            }
        }
    }

    /** Returns new leaves on the inputs' own memory, so that a gradient rule meets their strides. */
    private static List<Tensor> leaves(List<Tensor> inputs) {
        List<Tensor> floating =
                inputs.stream().filter(input -> input.dtype().isFloating()).toList();
        long elements = floating.stream().mapToLong(Tensor::numel).sum();
        if (floating.isEmpty()
                || floating.stream().anyMatch(input -> input.dtype().byteSize() < Float.BYTES)) {
            throw new IllegalArgumentException(
                    "GradientCheck: finite differences need inputs in F64 or F32, and these are %s; pass input.to(F64)"
                            .formatted(inputs.stream().map(Tensor::dtype).toList()));
        }
        if (elements > MOST_ELEMENTS) {
            throw new IllegalArgumentException(
                    "GradientCheck: the function would run twice for each of %d elements; pass at most %d"
                            .formatted(elements, MOST_ELEMENTS));
        }
        return inputs.stream()
                .map(input -> input.detach().requiresGrad(input.dtype().isFloating()))
                .toList();
    }

    private static List<Tensor> gradients(Tensor result, Tensor weights, List<Tensor> leaves) {
        List<Tensor> variables = leaves.stream().filter(Tensor::requiresGrad).toList();
        return result.requiresGrad()
                ? Autograd.gradients(List.of(result), List.of(weights), variables)
                : variables.stream().map(Tensor::zerosLike).toList();
    }

    /** Of both signs and unequal, so that a rule which ignores or mixes up the incoming gradient fails, and never near 0. */
    private static Tensor weights(Tensor result, long seed) {
        if (!result.dtype().isFloating() || result.dtype().byteSize() < Float.BYTES) {
            throw new IllegalArgumentException(
                    "GradientCheck: the result is %s, which has too few digits for finite differences; compute it in F64 or F32"
                            .formatted(result.dtype()));
        }
        Tensor draws = Generator.seeded(seed).uniform(-1, 1, result.shape().toArray());
        return draws.add(draws.sign().mul(0.5)).to(result.dtype());
    }

    private static Tolerance usualTolerance(Function<List<Tensor>, Tensor> function, List<Tensor> inputs) {
        try (var _ = MemoryScope.open();
                var _ = Autograd.on()) {
            return Tolerance.scaled(0, isCoarse(inputs, function.apply(leaves(inputs))) ? 2e-3 : 1e-6);
        }
    }

    private static boolean isCoarse(List<Tensor> inputs, Tensor result) {
        return Stream.concat(inputs.stream(), Stream.of(result)).anyMatch(tensor -> tensor.dtype() == DType.F32);
    }
}
