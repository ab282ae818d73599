package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.conv.Convolution;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The gradient of a plain convolution by its images, as an operation of its own. Several sizes of image convolve to the
 * same size, and the output padding says which of them the result has.
 */
public record TransposedConvolutions(Convolutions plain, int extraRows, int extraColumns) {
    private static final Definition IN_2D =
            Definition.promoting("convTranspose2d").approximable();
    private static final Definition IN_1D =
            Definition.promoting("convTranspose1d").approximable();

    public Tensor apply(Tensor input, Tensor weight, @Nullable Tensor bias) {
        Tensor[] arguments = checked(IN_2D, 2, input, weight, bias);
        long height = resultSize(IN_2D, plain.down(), extraRows, input.size(-2), weight.size(2));
        long width = resultSize(IN_2D, plain.across(), extraColumns, input.size(-1), weight.size(3));
        if (input.rank() == 3) {
            return Scope.call(() -> apply(input.unsqueeze(0), weight, bias).squeeze(0));
        }
        double pixels = (height + 2.0 * plain.down().padding() + 1)
                * (width + 2.0 * plain.across().padding() + 1);
        if (Math.max(pixels, (double) Math.max(Shapes.product(weight.shape(), 1, 4), weight.size(0)))
                >= Raw.MAX_INDEX) {
            throw new IllegalArgumentException(
                    "convTranspose2d: a result of %d by %d, or a weight of shape %s, is too large; keep a channel's pixels, a filter's weights and the filters each below 2^28"
                            .formatted(height, width, weight.shape()));
        }
        Shape result = Shape.of(input.size(0), weight.size(1) * plain.groups(), height, width);
        return input.numel() == 0 || Stream.of(arguments).anyMatch(argument -> argument.dtype() == DType.F64)
                ? IN_2D.compose(call -> composed(call, result, bias != null), arguments)
                : IN_2D.apply(call -> fused(call, result, bias != null), arguments);
    }

    /** Takes sequences as images of one row. */
    public Tensor applyToSequences(Tensor input, Tensor weight, @Nullable Tensor bias) {
        if (!plain.down().equals(plain.across()) || extraRows != extraColumns) {
            throw new IllegalArgumentException(
                    "convTranspose1d: the options differ between two axes, and a sequence has one; set each with one number");
        }
        Tensor[] arguments = checked(IN_1D, 1, input, weight, bias);
        resultSize(IN_1D, plain.across(), extraColumns, input.size(-1), weight.size(2));
        TransposedConvolutions alongRow = new TransposedConvolutions(
                new Convolutions(new Convolutions.Steps(1, 0, 1), plain.across(), plain.groups()), 0, extraColumns);
        return IN_1D.compose(
                call -> alongRow.apply(
                                call.argument(0).unsqueeze(-2),
                                call.argument(1).unsqueeze(-2),
                                bias == null ? null : call.argument(2))
                        .squeeze(-2),
                arguments);
    }

    /** Returns the operands that are there. */
    private Tensor[] checked(Definition operation, int axes, Tensor input, Tensor weight, @Nullable Tensor bias) {
        if ((input.rank() != axes + 1 && input.rank() != axes + 2)
                || weight.rank() != axes + 2
                || weight.numel() == 0
                || input.size(-axes - 1) != weight.size(0)
                || weight.size(0) % plain.groups() != 0
                || (bias != null && !bias.shape().equals(Shape.of(weight.size(1) * plain.groups())))) {
            String pixels = axes == 1 ? "length" : "height, width";
            throw new IllegalArgumentException(
                    ("%s: input %s, weight %s and bias %s do not fit in %d group(s); they must be [batch, in, %s], a non-empty"
                                    + " [in, out / groups, %s] and [out], with in a multiple of groups")
                            .formatted(
                                    operation,
                                    input.shape(),
                                    weight.shape(),
                                    bias == null ? "none" : bias.shape(),
                                    plain.groups(),
                                    pixels,
                                    pixels));
        }
        Tensor[] arguments = bias == null ? new Tensor[] {input, weight} : new Tensor[] {input, weight, bias};
        Stream.of(arguments).forEach(argument -> Types.requireFloating(operation.name(), argument));
        return arguments;
    }

    private static long resultSize(Definition operation, Convolutions.Steps steps, int extra, long size, long kernel) {
        if (extra >= Math.max(steps.stride(), steps.dilation())) {
            throw new IllegalArgumentException(
                    "%s: the output padding is %d; it must be less than the stride, %d, or the dilation, %d"
                            .formatted(operation, extra, steps.stride(), steps.dilation()));
        }
        double result =
                (size - 1.0) * steps.stride() + (kernel - 1.0) * steps.dilation() + 1 + extra - 2.0 * steps.padding();
        if (size == 0 || result < 1) {
            throw new IllegalArgumentException(
                    "%s: an axis of %d, with filters of %d and a padding of %d, leaves no result; pass a larger input, or less padding"
                            .formatted(operation, size, kernel, steps.padding()));
        }
        return (long) result;
    }

    private Tensor fused(Call call, Shape result, boolean biased) {
        Tensor x = call.argument(0);
        Handle w = Handle.of(call.argument(1));
        long height = x.size(2);
        long width = x.size(3);
        Shape filters = w.shape();
        Convolution plan = new Convolution(
                plain.down().over(result.size(2), w.size(2)),
                plain.across().over(result.size(3), w.size(3)),
                plain.groups(),
                (int) w.size(1),
                (int) (w.size(0) / plain.groups()));
        call.gradient(0, dy -> upTo(plain.apply(dy, w, null), height, width), w);
        call.gradient(1, dy -> plain.ofFilters(plan, onePerWindow(x, plan), dy, filters), x);
        Handle b = biased ? Handle.of(call.argument(2)) : null;
        if (biased) {
            call.gradient(2, Images::sumOfEachChannel);
        }
        Handle y = Images.empty(
                b == null ? Types.promoted(IN_2D.name(), x, w) : Types.promoted(IN_2D.name(), x, w, b), result);
        plan.imageGradient(
                Images.pixels(onePerWindow(x, plan)),
                Convolutions.weights(w),
                b == null ? null : b.operand(),
                Images.pixels(y));
        return y;
    }

    /** An output padding of a stride or more makes room for windows that the input has no pixel for. */
    private static Tensor onePerWindow(Tensor x, Convolution plan) {
        long rows = plan.down().outputs() - x.size(2);
        long columns = plan.across().outputs() - x.size(3);
        return rows == 0 && columns == 0 ? x : x.pad(0, columns, 0, rows);
    }

    private static Tensor upTo(Tensor images, long height, long width) {
        return images.slice(2, 0, height).slice(3, 0, width);
    }

    /** Multiplies each pixel by every weight, and adds the products where they fall. No added zero meets an infinity. */
    private Tensor composed(Call call, Shape result, boolean biased) {
        Tensor x = call.argument(0);
        Tensor w = call.argument(1);
        long channels = w.size(0) / plain.groups();
        Tensor products = w.reshape(plain.groups(), channels, -1)
                .transpose(1, 2)
                .matmul(x.reshape(x.size(0), plain.groups(), channels, x.size(2) * x.size(3)))
                .reshape(x.size(0), result.size(1), w.size(2), w.size(3), x.size(2), x.size(3));
        Tensor rows = overlaid(products.unbind(3), plain.across(), result.size(3));
        Tensor y = overlaid(rows.transpose(-2, -1).unbind(2), plain.down(), result.size(2))
                .transpose(-2, -1);
        return biased ? y.add(call.argument(2).reshape(result.size(1), 1, 1)) : y;
    }

    /** Sets each tap's products a stride apart in the last dimension, from that tap's place on, and adds them up. */
    private static Tensor overlaid(List<Tensor> taps, Convolutions.Steps steps, long size) {
        long end = steps.padding() + size;
        return IntStream.range(0, taps.size())
                .mapToObj(tap -> {
                    Tensor spaced = taps.get(tap)
                            .unsqueeze(-1)
                            .pad(0, steps.stride() - 1L)
                            .flatten(-2, -1);
                    long before = (long) tap * steps.dilation();
                    return spaced.pad(before, Math.max(end - before - spaced.size(-1), 0))
                            .slice(-1, steps.padding(), end);
                })
                .reduce(Tensor::add)
                .orElseThrow();
    }
}
