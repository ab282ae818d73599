package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.conv.Axis;
import dev.mezzo.kernels.internal.conv.Convolution;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import dev.mezzo.tensor.internal.ops.layout.Views;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Convolution in two dimensions, or in one. The kernel is f32; f64 is composed from other operations. */
public record Convolutions(Steps down, Steps across, int groups) {
    private static final Definition CONV2D = Definition.promoting("conv2d").approximable();

    private static final Definition CONV1D = Definition.promoting("conv1d").approximable();

    private static final Definition GRADIENT = Definition.unlisted("conv2d's gradient", OperationInfo.Kind.CAST);

    /** How the filters move along one axis. */
    public record Steps(int stride, int padding, int dilation) {
        Axis over(long size, long kernel) {
            return new Axis((int) size, (int) kernel, stride, padding, dilation);
        }
    }

    public Tensor apply(Tensor input, Tensor weight, @Nullable Tensor bias) {
        Convolution plan = plan(input.shape(), weight.shape());
        if (bias != null && !bias.shape().equals(Shape.of(weight.size(0)))) {
            throw new IllegalArgumentException("conv2d: the bias has shape %s; a weight of shape %s needs [%d]"
                    .formatted(bias.shape(), weight.shape(), weight.size(0)));
        }
        if (input.rank() == 3) {
            return Scope.call(() -> apply(input.unsqueeze(0), weight, bias).squeeze(0));
        }
        Tensor[] arguments = bias == null ? new Tensor[] {input, weight} : new Tensor[] {input, weight, bias};
        boolean composed = input.numel() == 0 || weight.numel() == 0;
        for (Tensor argument : arguments) {
            composed |= Types.requireFloating("conv2d", argument) == DType.F64;
        }
        Shape result = Shape.of(
                input.size(0),
                weight.size(0),
                plan.down().outputs(),
                plan.across().outputs());
        if (!composed && groups > 1 && plan.channels() == 1 && plan.outputs() > 1) {
            return CONV2D.compose(call -> withRepeatedChannels(call, plan.outputs(), bias != null), arguments);
        }
        return composed
                ? CONV2D.compose(call -> composed(call, plan, result, bias != null), arguments)
                : CONV2D.apply(call -> fused(call, plan, result, bias != null), arguments);
    }

    /** Convolves sequences as images of one row. */
    public Tensor applyToSequences(Tensor input, Tensor weight, @Nullable Tensor bias) {
        if (!down.equals(across)) {
            throw new IllegalArgumentException(
                    "conv1d: the options differ between two axes, and a sequence has one; set each with one number");
        }
        if ((input.rank() != 2 && input.rank() != 3)
                || weight.rank() != 3
                || input.size(-2) != weight.size(1) * groups
                || weight.size(0) % groups != 0
                || (bias != null && !bias.shape().equals(Shape.of(weight.size(0))))) {
            throw new IllegalArgumentException(
                    ("conv1d: input %s, weight %s and bias %s do not fit in %d group(s); they must be"
                                    + " [batch, in, length], [out, in / groups, length] and [out], with out a multiple of groups")
                            .formatted(input.shape(), weight.shape(), bias == null ? "none" : bias.shape(), groups));
        }
        double reach = (weight.size(2) - 1.0) * across.dilation + 1;
        if (weight.size(2) == 0 || reach > input.size(-1) + 2.0 * across.padding) {
            throw new IllegalArgumentException(
                    "conv1d: filters of shape %s do not fit an input of shape %s, padded by %d; use more padding or shorter, non-empty filters"
                            .formatted(weight.shape(), input.shape(), across.padding));
        }
        Tensor[] arguments = bias == null ? new Tensor[] {input, weight} : new Tensor[] {input, weight, bias};
        Stream.of(arguments).forEach(argument -> Types.requireFloating("conv1d", argument));
        Convolutions alongRow = new Convolutions(new Steps(1, 0, 1), across, groups);
        return CONV1D.compose(
                call -> alongRow.apply(
                                call.argument(0).unsqueeze(-2),
                                call.argument(1).unsqueeze(-2),
                                bias == null ? null : call.argument(2))
                        .squeeze(-2),
                arguments);
    }

    private Convolution plan(Shape input, Shape weight) {
        if ((input.rank() != 3 && input.rank() != 4)
                || weight.rank() != 4
                || input.size(-3) != weight.size(1) * groups
                || weight.size(0) % groups != 0) {
            throw new IllegalArgumentException(("conv2d: an input of shape %s does not fit a weight of shape %s in %d"
                            + " group(s); they must be [batch, in, height, width] and [out, in / groups, height, width],"
                            + " with out a multiple of groups")
                    .formatted(input, weight, groups));
        }
        double pixels = (input.size(-2) + 2.0 * down.padding + 1) * (input.size(-1) + 2.0 * across.padding + 1);
        double weights = (double) Math.max(weight.size(1), 1) * weight.size(2) * weight.size(3);
        if (Math.max(pixels, Math.max(weights, (double) weight.size(0))) >= Raw.MAX_INDEX) {
            throw new IllegalArgumentException(
                    ("conv2d: an input of shape %s, once padded, or a weight of shape %s is too"
                                    + " large; keep a channel's pixels, a filter's weights and the filters each below 2^28")
                            .formatted(input, weight));
        }
        Axis rows = down.over(input.size(-2), weight.size(2));
        Axis columns = across.over(input.size(-1), weight.size(3));
        if (weights == 0 || rows.reach() > rows.padded() || columns.reach() > columns.padded()) {
            throw new IllegalArgumentException(("conv2d: filters of shape %s, which span %d by %d, do not fit an image"
                            + " padded to %d by %d; use more padding or smaller, non-empty filters")
                    .formatted(weight, rows.reach(), columns.reach(), rows.padded(), columns.padded()));
        }
        return new Convolution(rows, columns, groups, (int) weight.size(1), (int) (weight.size(0) / groups));
    }

    /** A few filters for each channel would fill few lanes of a product, so each gets its own copy of the channel. */
    private Tensor withRepeatedChannels(Call call, int times, boolean biased) {
        Tensor x = call.argument(0);
        Tensor w = call.argument(1);
        Tensor b = biased ? call.argument(2) : null;
        return new Convolutions(down, across, groups * times)
                .apply(Casting.widened(x).repeatInterleave(times, 1), w, b)
                .to(b == null ? Types.promoted("conv2d", x, w) : Types.promoted("conv2d", x, w, b));
    }

    private Tensor fused(Call call, Convolution plan, Shape result, boolean biased) {
        Handle x = Handle.of(call.argument(0));
        Handle w = Handle.of(call.argument(1));
        Handle b = biased ? Handle.of(call.argument(2)) : null;
        Shape images = x.shape();
        Shape filters = w.shape();
        call.gradient(0, dy -> ofImages(plan, dy, w, images), w);
        call.gradient(1, dy -> ofFilters(plan, dy, x, filters), x);
        if (biased) {
            call.gradient(2, Images::sumOfEachChannel);
        }
        Handle y = Images.empty(b == null ? Types.promoted("conv2d", x, w) : Types.promoted("conv2d", x, w, b), result);
        plan.forward(Images.pixels(x), weights(w), b == null ? null : b.operand(), Images.pixels(y));
        return y;
    }

    /** Returns a row for each filter. */
    static Operand weights(Tensor weight) {
        Handle own = Handle.of(weight);
        Handle dense = own.layout().isContiguous() ? own : own.copy(own.dtype());
        return Views.reshaped(dense, Shape.of(weight.size(0), weight.numel() / weight.size(0)))
                .operand();
    }

    private static Tensor composed(Call call, Convolution plan, Shape result, boolean biased) {
        Axis down = plan.down();
        Axis across = plan.across();
        Tensor padded = call.argument(0).pad(across.padding(), across.padding(), down.padding(), down.padding());
        List<Tensor> shifted = new ArrayList<>();
        for (int i = 0; i < down.kernel(); i++) {
            for (int j = 0; j < across.kernel(); j++) {
                shifted.add(underWeight(underWeight(padded, 2, down, i), 3, across, j));
            }
        }
        Tensor patches =
                Tensor.stack(shifted, 2).reshape(result.size(0), plan.groups(), plan.weights(), plan.positions());
        Tensor filters = call.argument(1).reshape(plan.groups(), plan.outputs(), plan.weights());
        Tensor y = Views.reshape(filters.matmul(patches), result);
        return biased ? y.add(call.argument(2).reshape(result.size(1), 1, 1)) : y;
    }

    /** Returns the pixels that the {@code index}th weight along an axis passes over. */
    private static Tensor underWeight(Tensor padded, int dim, Axis axis, long index) {
        long start = index * axis.dilation();
        return padded.slice(dim, start, start + (axis.outputs() - 1L) * axis.stride() + 1, axis.stride());
    }

    /** This and the next are linear in each argument, so their gradients are each other and the convolution. */
    private Tensor ofImages(Convolution plan, Tensor gradient, Tensor weight, Shape images) {
        return GRADIENT.apply(
                call -> {
                    Tensor dy = call.argument(0), w = call.argument(1);
                    call.gradient(0, v -> apply(v, w, null), w);
                    call.gradient(1, v -> ofFilters(plan, dy, v, w.shape()), dy);
                    Handle dx = Images.empty(dy.dtype(), images);
                    plan.imageGradient(Images.pixels(dy), weights(w), null, Images.pixels(dx));
                    return dx;
                },
                gradient,
                weight);
    }

    Tensor ofFilters(Convolution plan, Tensor gradient, Tensor images, Shape weight) {
        return GRADIENT.apply(
                call -> {
                    Tensor dy = call.argument(0), x = call.argument(1);
                    call.gradient(0, v -> apply(x, v, null), x);
                    call.gradient(1, v -> ofImages(plan, dy, v, x.shape()), dy);
                    Handle dw = Handle.empty(DType.F32, weight);
                    plan.filterGradient(Images.pixels(dy), Images.pixels(x), dw.operand());
                    return dw;
                },
                gradient,
                images);
    }
}
