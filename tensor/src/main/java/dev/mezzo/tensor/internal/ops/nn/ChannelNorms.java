package dev.mezzo.tensor.internal.ops.nn;

import static java.util.Objects.requireNonNull;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.nn.ChannelNorm;
import dev.mezzo.kernels.internal.nn.ChannelPasses;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Derivative;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import dev.mezzo.tensor.internal.ops.layout.Views;
import dev.mezzo.tensor.internal.ops.reduce.Spread;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One application of batch norm or group norm, whose arguments are the input, the weight and the bias. Only the input
 * is saved for backward. What the f32 kernel cannot hold is composed from other operations, in f64.
 */
final class ChannelNorms {
    /** A plane of fewer pixels is not worth a loop of its own. */
    private static final int LEAST_PLANE = 32;

    /** The kernel keeps a few numbers on the Java heap for each channel of each sample. */
    private static final long MOST_CELLS = 1 << 24;

    private final Call call;
    private final Handle x;
    private final Shape shape;
    private final long channels;
    private final long pixels;

    /** The groups of each sample, or 0 if each channel is normalised over the batch. */
    private final long groups;

    private final double epsilon;
    private final boolean innermost;

    ChannelNorms(Call call, long groups, double epsilon) {
        this.call = call;
        this.x = Handle.of(call.argument(0));
        this.shape = x.shape();
        this.channels = shape.size(1);
        this.pixels = Shapes.product(shape, 2, shape.rank());
        this.groups = groups;
        this.epsilon = epsilon;
        this.innermost = x.layout().fastestDim() == 1 || pixels < LEAST_PLANE;
    }

    /** Normalises by the input's own statistics. For channels, it first tells their means and variances to {@code measured}, if that is given. */
    Tensor byOwnStatistics(@Nullable BiConsumer<Tensor, Tensor> measured) {
        ChannelPasses passes = passes();
        ChannelNorm kernel = passes == null ? null : ChannelNorm.measuring(passes, (int) groups, operand(x), epsilon);
        if (measured != null && kernel != null) {
            measured.accept(Tensor.of(kernel.means()), Tensor.of(kernel.variances()));
        } else if (measured != null) {
            Tensor wide = inSets(x.to(DType.F64));
            Spread spread = Spread.aboutMean(wide, new int[] {0, 2}, epsilon);
            measured.accept(
                    spread.fromUnits(requireNonNull(spread.centre())).flatten(),
                    spread.fromUnits(spread.fromUnits(spread.squares().div(shape.size(0) * pixels)))
                            .flatten());
        }
        return apply(
                kernel, wide -> Norms.normalised(wide, groups == 0 ? new int[] {0, 2} : new int[] {2}, epsilon, true));
    }

    /** Normalises each channel by statistics that count as constants. */
    Tensor by(Tensor means, Tensor variances) {
        double[] centres = means.toDoubleArray();
        double[] spreads = variances.toDoubleArray();
        ChannelPasses passes = passes();
        return apply(
                passes == null ? null : ChannelNorm.by(passes, centres, spreads, epsilon),
                wide -> wide.sub(Tensor.of(centres, channels, 1))
                        .mul(Tensor.of(spreads, channels, 1).add(epsilon).rsqrt()));
    }

    private @Nullable ChannelPasses passes() {
        long samples = groups == 0 && innermost ? 1 : shape.size(0);
        return x.dtype() == DType.F64 || x.numel() == 0 || samples * channels > MOST_CELLS || channels > MOST_CELLS / 16
                ? null
                : new ChannelPasses((int) samples, (int) channels, x.numel() / (samples * channels), innermost);
    }

    private Tensor apply(@Nullable ChannelNorm kernel, UnaryOperator<Tensor> normalised) {
        Tensor weight = call.argument(1);
        Tensor bias = call.argument(2);
        Function<List<Tensor>, Tensor> scaled =
                given -> Views.reshape(normalised.apply(inSets(given.get(0).to(DType.F64))), shape)
                        .mul(aligned(given.get(1)));
        call.gradients(
                dy -> kernel == null || Autograd.isOn()
                        ? composedGradients(scaled, dy.getFirst(), weight)
                        : gradients(kernel, dy.getFirst(), weight),
                x,
                weight);
        if (kernel == null) {
            return scaled.apply(List.of(x, weight)).add(aligned(bias)).to(x.dtype());
        }
        Handle y = empty(x.dtype());
        kernel.forward(operand(x), ofEachChannel(weight), ofEachChannel(bias), operand(y));
        return y;
    }

    private List<@Nullable Tensor> composedGradients(Function<List<Tensor>, Tensor> scaled, Tensor dy, Tensor weight) {
        List<Tensor> found = Derivative.through(scaled, dy, x, weight);
        return Arrays.asList(
                found.get(0),
                found.get(1),
                Casting.widened(dy)
                        .sum(IntStream.range(0, shape.rank())
                                .filter(dim -> dim != 1)
                                .toArray()));
    }

    private List<@Nullable Tensor> gradients(ChannelNorm kernel, Tensor gradient, Tensor weight) {
        Handle dy = Handle.of(gradient);
        // One plane at a time is a slow way to read across memory.
        Operand slopes = operand(!innermost && dy.layout().fastestDim() == 1 ? dy.copy(dy.dtype()) : dy);
        Handle dx = call.needsGradient(0) ? empty(dy.dtype()) : null;
        double[] ofWeight = new double[(int) channels];
        double[] ofBias = new double[(int) channels];
        kernel.backward(operand(x), slopes, ofEachChannel(weight), ofWeight, ofBias, dx == null ? null : operand(dx));
        return Arrays.asList(dx, Tensor.of(ofWeight), Tensor.of(ofBias));
    }

    private Handle empty(DType dtype) {
        return innermost && x.layout().fastestDim() == 1 ? Images.empty(dtype, shape) : Handle.empty(dtype, shape);
    }

    private Operand operand(Handle images) {
        return innermost ? Images.pixels(images) : images.operand();
    }

    private float[] ofEachChannel(Tensor values) {
        return (values.rank() == 0 ? values.expand(channels) : values).toFloatArray();
    }

    private Tensor inSets(Tensor images) {
        return groups == 0
                ? images.reshape(shape.size(0), channels, pixels)
                : images.reshape(shape.size(0), groups, channels / groups * pixels);
    }

    private Tensor aligned(Tensor values) {
        long[] sizes = new long[shape.rank() - 1];
        Arrays.setAll(sizes, dim -> dim == 0 ? channels : 1);
        return values.rank() == 0 ? values : values.reshape(sizes);
    }
}
