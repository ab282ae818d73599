package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.FloatFormat;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.tensor.Tensor;

/** Tells when a constant that was fine in f32 is not in the dtype that autocast lowered a tensor to. */
public final class Numbers {
    private Numbers() {}

    /** Looks among the arguments at the Java numbers, and at the 0-d constants, which do not widen a result either. */
    public static boolean anyLostIn(DType low, Tensor... arguments) {
        for (Tensor argument : arguments) {
            Handle handle = Handle.of(argument);
            boolean constant =
                    handle.rank() == 0 && handle.node == null && handle.dtype().byteSize() >= 4;
            if (constant && Promotion.isHalf(low) && isLost(valueOf(handle), FloatFormat.of(low))) {
                return true;
            }
        }
        return false;
    }

    private static float valueOf(Handle scalar) {
        Handle own = scalar.pin("read");
        return Raw.getFloat(own.packed(DType.F32).operand().address(0), 0);
    }

    /** A number is lost if it overflows, or if it is a margin such as 1e-9 or 1 - 1e-7 that rounding takes away. */
    private static boolean isLost(float value, FloatFormat format) {
        float rounded = format.decode(format.encode(value, Rounding.NEAREST_EVEN, 0));
        return Float.isFinite(value)
                && rounded != value
                && (Float.isInfinite(rounded) || rounded == 0 || Math.abs(rounded) == 1);
    }
}
