package dev.mezzo.tensor.internal.ops.pointwise;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;

/** The angle of a point. */
public final class Angles {
    private static final Definition ATAN2 = Definition.promoting("atan2");

    private Angles() {}

    public static Tensor atan2(Tensor up, Tensor across) {
        Shapes.broadcast("atan2", up.shape(), across.shape());
        return ATAN2.apply(
                call -> {
                    Tensor y = call.argument(0);
                    Tensor x = call.argument(1);
                    DType dtype = Types.floating("atan2", y, x);
                    DType wide = Promotion.accumulator(dtype);
                    call.gradient(0, dy -> dy.mul(overSquaredRadius(x.to(wide), y.to(wide))), y, x);
                    call.gradient(
                            1,
                            dy -> dy.mul(
                                    overSquaredRadius(y.to(wide), x.to(wide)).neg()),
                            y,
                            x);
                    return Formulas.map(ATAN2, Formula.ATAN2, dtype, dtype, y, x);
                },
                up,
                across);
    }

    /** Returns a / (a² + b²), and 0 at the origin. The squares are taken in units of the larger, so that they fit. */
    private static Tensor overSquaredRadius(Tensor a, Tensor b) {
        Tensor larger = a.detach().abs().maximum(b.detach().abs());
        Tensor atOrigin = larger.eq(0);
        Tensor unit = larger.maskedFill(atOrigin.logicalOr(larger.isFinite().logicalNot()), 1);
        Tensor scaled = a.div(unit);
        return scaled.div(scaled.pow(2).add(b.div(unit).pow(2)).maskedFill(atOrigin, 1))
                .div(unit);
    }
}
