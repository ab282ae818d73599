package dev.mezzo.tensor.internal.ops.pointwise;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Casting;

/** The tangent, and the angle of a point. Both are made of other elementwise operations, in f32 or wider. */
public final class Tangents {
    private static final Definition TAN = Definition.promoting("tan");
    private static final Definition ATAN2 = Definition.promoting("atan2");

    /** Up to this, the arctangent's series converges to f32's precision in 9 terms, and to f64's in 20. */
    private static final double TAN_OF_EIGHTH_PI = Math.sqrt(2) - 1;

    private Tangents() {}

    public static Tensor tan(Tensor input) {
        return TAN.compose(
                call -> {
                    DType dtype = Types.floating("tan", call.argument(0));
                    Tensor x = Casting.widened(call.argument(0));
                    return x.sin().div(x.cos()).to(dtype);
                },
                input);
    }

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
                    return angle(y.to(wide), x.to(wide)).to(dtype);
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

    /** Finds the angle within the first eighth of a turn, and mirrors it into place. */
    private static Tensor angle(Tensor y, Tensor x) {
        Tensor height = y.abs();
        Tensor width = x.abs();
        Tensor larger = height.maximum(width);
        // Two zeros, or two infinities, have no quotient.
        Tensor slope = height.minimum(width)
                .div(larger)
                .maskedFill(height.eq(width), 1)
                .maskedFill(larger.eq(0), 0);
        Tensor steep = slope.gt(TAN_OF_EIGHTH_PI);
        Tensor angle = series(Tensor.where(steep, slope.sub(1).div(slope.add(1)), slope));
        angle = Tensor.where(steep, angle.add(Math.PI / 4), angle);
        angle = Tensor.where(height.gt(width), angle.neg().add(Math.PI / 2), angle);
        angle = Tensor.where(hasMinusSign(x), angle.neg().add(Math.PI), angle);
        return Tensor.where(hasMinusSign(y), angle.neg(), angle);
    }

    /** Returns t - t³/3 + t⁵/5 - ... */
    private static Tensor series(Tensor t) {
        int terms = t.dtype() == DType.F64 ? 20 : 9;
        Tensor factor = t.mul(t).neg();
        Tensor rest = factor.mul(1.0 / (2 * terms - 1));
        for (int k = terms - 2; k >= 1; k--) {
            rest = rest.add(1.0 / (2 * k + 1)).mul(factor);
        }
        return rest.mul(t).add(t);
    }

    /** The sign of a zero shows in its reciprocal. */
    private static Tensor hasMinusSign(Tensor x) {
        return x.add(Tensor.ones(x.dtype()).div(x)).lt(0);
    }
}
