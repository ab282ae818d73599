package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.nn.Rotation;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Adjoint;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import java.util.List;
import java.util.stream.Stream;

/** Rotary position embedding. The kernel serves unless the angles need a gradient, or an operand is f64 or empty. */
public final class RotaryEmbeddings {
    /** In 16 bits, the cosines of neighbouring positions would be equal at the low frequencies. */
    private static final Definition ROTARY = Definition.recastingFirst(1, "rotary");

    private RotaryEmbeddings() {}

    public static Tensor apply(Tensor input, Tensor cos, Tensor sin) {
        Stream.of(input, cos, sin).forEach(operand -> Types.requireFloating("rotary", operand));
        if (input.rank() == 0 || input.size(-1) % 2 != 0) {
            throw new IllegalArgumentException(
                    "rotary: an input of shape %s has no pairs to turn; its last size must be even"
                            .formatted(input.shape()));
        }
        Shape pairs = Shapes.with(input.shape(), input.rank() - 1, input.size(-1) / 2);
        Shapes.requireBroadcastsTo("rotary (a cosine for each pair)", cos.shape(), pairs);
        Shapes.requireBroadcastsTo("rotary (a sine for each pair)", sin.shape(), pairs);
        boolean learnsAngles = Autograd.isOn() && (cos.requiresGrad() || sin.requiresGrad());
        return learnsAngles || input.numel() == 0 || Types.promoted("rotary", input, cos, sin) == DType.F64
                ? ROTARY.compose(RotaryEmbeddings::composed, input, cos, sin)
                : ROTARY.apply(call -> fused(call, pairs), input, cos, sin);
    }

    private static Tensor fused(Call call, Shape pairs) {
        Handle cos = Handle.of(call.argument(1));
        Handle sin = Handle.of(call.argument(2));
        call.gradient(
                0, Adjoint.of(dy -> turned(dy, cos, sin, pairs, -1), v -> turned(v, cos, sin, pairs, 1)), cos, sin);
        return turned(call.argument(0), cos, sin, pairs, 1);
    }

    private static Tensor turned(Tensor x, Handle cos, Handle sin, Shape pairs, float direction) {
        Handle y = Handle.empty(x.dtype(), x.shape());
        new Rotation(cos.operand(pairs), sin.operand(pairs)).turn(Handle.of(x).operand(), direction, y.operand());
        return y;
    }

    private static Tensor composed(Call call) {
        Tensor x = Casting.widened(call.argument(0));
        Tensor cos = Casting.widened(call.argument(1));
        Tensor sin = Casting.widened(call.argument(2));
        Tensor low = x.slice(-1, 0, x.size(-1) / 2);
        Tensor high = x.slice(-1, x.size(-1) / 2, x.size(-1));
        return Tensor.cat(List.of(low.mul(cos).sub(high.mul(sin)), high.mul(cos).add(low.mul(sin))), -1)
                .to(call.argument(0).dtype());
    }
}
