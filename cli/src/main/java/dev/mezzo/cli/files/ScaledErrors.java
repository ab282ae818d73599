package dev.mezzo.cli.files;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.OptionalDouble;
import java.util.function.Supplier;

/** What each scaled format would do to a tensor, gathered from whole rows. */
final class ScaledErrors {
    static final List<ScaledFormat> FORMATS =
            List.of(ScaledFormat.INT8, ScaledFormat.E4M3, ScaledFormat.MXFP8, ScaledFormat.MXFP4);

    private final double[] squaredErrors = new double[FORMATS.size()];
    private double squares;

    /** Codes are not narrowed again, and nobody scales what has no rows. */
    static boolean applyTo(DType dtype, Shape shape) {
        return dtype.isFloating() && dtype.byteSize() > 1 && shape.rank() >= 2 && shape.size(-1) <= 1 << 24;
    }

    void add(Tensor rows) {
        squares += sumOfSquares(() -> rows.to(DType.F64));
        for (int i = 0; i < FORMATS.size(); i++) {
            ScaledFormat format = FORMATS.get(i);
            squaredErrors[i] += sumOfSquares(
                    () -> ScaledTensor.of(rows, format).toTensor().to(DType.F64).sub(rows));
        }
    }

    private static double sumOfSquares(Supplier<Tensor> values) {
        return Fusion.run(() -> values.get().pow(2).sum()).item();
    }

    /** Returns the 2-norm of the errors over that of the values, unless some value is not finite. */
    OptionalDouble of(ScaledFormat format) {
        double errors = squaredErrors[FORMATS.indexOf(format)];
        return Double.isFinite(errors + squares)
                ? OptionalDouble.of(errors == 0 ? 0 : Math.sqrt(errors / squares))
                : OptionalDouble.empty();
    }
}
