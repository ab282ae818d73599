package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Adjoint;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import java.util.Arrays;

/** Operations that enlarge a tensor, with a margin or with copies of itself. */
public final class PadsAndRepeats {
    private static final Definition PAD = Definition.typedByFirst(1, "pad");
    private static final Definition REPEAT = Definition.view("repeat");

    private PadsAndRepeats() {}

    public static Tensor pad(Tensor input, long[] widths, double value) {
        if (widths.length % 2 != 0
                || widths.length > 2 * input.rank()
                || Arrays.stream(widths).anyMatch(width -> width < 0 || width > 1L << 48)) {
            throw new IllegalArgumentException(("pad: widths %s do not fit shape %s; give a pair of sizes, 0 or more,"
                            + " for each padded dimension, the last one first")
                    .formatted(Arrays.toString(widths), input.shape()));
        }
        Shape inner = input.shape();
        long[] sizes = inner.toArray();
        long[] margins = widths.clone();
        for (int i = 0; i < margins.length; i++) {
            sizes[sizes.length - 1 - i / 2] += margins[i];
        }
        // The value is an argument so that autocast sees it.
        return Scope.call(() -> PAD.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    call.gradient(
                            0,
                            Adjoint.of(
                                    dy -> Handle.of(dy)
                                            .view(interior(Handle.of(dy).layout(), inner, margins)),
                                    v -> pad(v, margins, 0)));
                    Shape shape = Shape.of(sizes);
                    Handle out = Factories.full(value, x.dtype(), shape)
                            .view(x.layout().hasChannelsLast() ? x.layout().orderFor(shape) : Layout.contiguous(shape));
                    Copy.cast(x.operand(), out.operand().with(interior(out.layout(), inner, margins)));
                    return out;
                },
                input,
                Factories.scalar(value, DType.F64).asNumber()));
    }

    private static Layout interior(Layout padded, Shape inner, long[] margins) {
        Layout layout = padded;
        for (int i = 0; i < margins.length; i += 2) {
            int dim = inner.rank() - 1 - i / 2;
            layout = layout.slice(dim, margins[i], inner.size(dim), 1);
        }
        return layout;
    }

    public static Tensor repeat(Tensor input, long... times) {
        if (times.length < input.rank() || Arrays.stream(times).anyMatch(count -> count < 0)) {
            throw new IllegalArgumentException(
                    "repeat: counts %s do not fit shape %s; give one of 0 or more for each dimension"
                            .formatted(Arrays.toString(times), input.shape()));
        }
        return REPEAT.compose(
                call -> {
                    Shape once = Dims.withRank(input.shape(), times.length);
                    Tensor x = Views.reshape(call.argument(0), once);
                    for (int dim = times.length - 1; dim >= 0; dim--) {
                        if (times[dim] != 1) {
                            Tensor stacked = x.unsqueeze(dim);
                            x = stacked.expand(Shapes.with(stacked.shape(), dim, times[dim])
                                            .toArray())
                                    .copy()
                                    .flatten(dim, dim + 1);
                        }
                    }
                    return Arrays.stream(times).allMatch(count -> count == 1) ? x.copy() : x;
                },
                input);
    }
}
