package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.function.Supplier;

/** A tensor's range, and what each narrow format would do to it. This is what {@code mezzo inspect} prints. */
public final class TensorStatistics {
    /** The dtypes that {@link #casts} covers. */
    public static final List<DType> DTYPES = List.of(DType.F16, DType.BF16, DType.F8_E4M3, DType.F8_E5M2);

    /** The formats that {@link #scaledErrors} covers. */
    public static final List<ScaledFormat> FORMATS =
            List.of(ScaledFormat.INT8, ScaledFormat.E4M3, ScaledFormat.MXFP8, ScaledFormat.MXFP4, ScaledFormat.INT4);

    private static final int LONGEST_SCALED_ROW = 1 << 24;

    private final DType dtype;
    private final Map<DType, CastError> casts = new LinkedHashMap<>();
    private final Map<ScaledFormat, OptionalDouble> scaledErrors = new LinkedHashMap<>();
    private long nans;
    private long infinities;
    private double min = Double.POSITIVE_INFINITY;
    private double max = Double.NEGATIVE_INFINITY;
    private long minInteger = Long.MAX_VALUE;
    private long maxInteger = Long.MIN_VALUE;

    /** What rounding to nearest in one dtype does to the finite values. */
    public static final class CastError {
        private long overflowed;
        private long flushed;
        private boolean anyFits;
        private double squares;
        private double squaredErrors;

        private CastError() {}

        private void add(double[] exact, float[] rounded, int length) {
            double pieceSquares = 0;
            double pieceErrors = 0;
            int fitting = 0;
            int zeroed = 0;
            for (int i = 0; i < length; i++) {
                if (Float.isFinite(rounded[i])) {
                    double error = rounded[i] - exact[i];
                    pieceSquares += exact[i] * exact[i];
                    pieceErrors += error * error;
                    zeroed += (rounded[i] == 0 ? 1 : 0) & (exact[i] != 0 ? 1 : 0);
                    fitting++;
                } else if (Double.isFinite(exact[i])) {
                    overflowed++;
                }
            }
            squares += pieceSquares;
            squaredErrors += pieceErrors;
            flushed += zeroed;
            anyFits |= fitting > 0;
        }

        /** Returns how many values become infinite or NaN. */
        public long overflowed() {
            return overflowed;
        }

        /** Returns how many values become zero that were not. */
        public long flushed() {
            return flushed;
        }

        /** Returns the 2-norm of the errors over that of the values, among those that do not overflow, if any. */
        public OptionalDouble relativeError() {
            if (!anyFits) {
                return OptionalDouble.empty();
            }
            // Doubles so small that their squares vanish are all flushed, which loses the whole of them.
            return OptionalDouble.of(squares == 0 ? Long.signum(flushed) : Math.sqrt(squaredErrors / squares));
        }
    }

    private TensorStatistics(DType dtype) {
        this.dtype = dtype;
    }

    /** Goes through a tensor piece by piece, and through a matrix a second time for the scaled formats. */
    public static TensorStatistics of(TensorStream tensor) throws IOException {
        tensor.requireReadable();
        TensorStatistics statistics = new TensorStatistics(tensor.dtype());
        if (!tensor.dtype().isFloating()) {
            tensor.forEach((piece, _) -> statistics.addIntegers(piece.to(DType.I64)));
            return statistics;
        }
        statistics.addFloats(tensor);
        Shape shape = tensor.shape();
        // Codes in fp8 are not narrowed again.
        if (tensor.dtype().byteSize() > 1 && shape.rank() >= 2 && shape.size(-1) <= LONGEST_SCALED_ROW) {
            statistics.addScaled(tensor);
        }
        return statistics;
    }

    private void addIntegers(Tensor piece) {
        minInteger = Math.min(minInteger, piece.min().toLongArray()[0]);
        maxInteger = Math.max(maxInteger, piece.max().toLongArray()[0]);
    }

    private void addFloats(TensorStream tensor) throws IOException {
        DTYPES.forEach(narrow -> casts.put(narrow, new CastError()));
        double[] exact = new double[(int) Math.min(tensor.shape().numel(), TensorStream.PIECE)];
        float[] rounded = new float[exact.length];
        tensor.forEach((piece, _) -> {
            int length = (int) piece.numel();
            piece.to(DType.F64).copyTo(MemorySegment.ofArray(exact).asSlice(0, piece.numel() * Double.BYTES));
            addRange(exact, length);
            MemorySegment bits = MemorySegment.ofArray(rounded).asSlice(0, piece.numel() * Float.BYTES);
            casts.forEach((narrow, error) -> {
                piece.to(narrow).to(DType.F32).copyTo(bits);
                error.add(exact, rounded, length);
            });
        });
    }

    private void addRange(double[] values, int length) {
        for (int i = 0; i < length; i++) {
            double value = values[i];
            if (Double.isNaN(value)) {
                nans++;
            } else if (Double.isInfinite(value)) {
                infinities++;
            } else if (value < min || value > max) {
                min = Math.min(min, value);
                max = Math.max(max, value);
            }
        }
    }

    private void addScaled(TensorStream matrix) throws IOException {
        double[] squares = {0};
        Map<ScaledFormat, Double> squaredErrors = new LinkedHashMap<>();
        FORMATS.forEach(format -> squaredErrors.put(format, 0.0));
        matrix.forEachRows((rows, _) -> {
            squares[0] += sumOfSquares(() -> rows.to(DType.F64));
            double largest = rows.numel() == 0 ? 0 : rows.abs().max().item();
            squaredErrors.replaceAll((format, sum) -> largest > format.largest()
                    ? Double.NaN
                    : sum
                            + sumOfSquares(() -> ScaledTensor.of(rows, format)
                                    .toTensor()
                                    .to(DType.F64)
                                    .sub(rows)));
        });
        squaredErrors.forEach((format, errors) -> scaledErrors.put(
                format,
                Double.isFinite(errors + squares[0])
                        ? OptionalDouble.of(errors == 0 ? 0 : Math.sqrt(errors / squares[0]))
                        : OptionalDouble.empty()));
    }

    private static double sumOfSquares(Supplier<Tensor> values) {
        return Fusion.run(() -> values.get().pow(2).sum()).item();
    }

    /** Returns a value in the type that prints it with no more digits than its dtype has. */
    static Number shortest(double value, DType dtype) {
        if (dtype == DType.F64) {
            return value;
        }
        return (float) value;
    }

    /** Returns the least finite value, if there is one. It is a {@code Long} unless the tensor is floating. */
    public Optional<Number> min() {
        return bound(minInteger, min);
    }

    /** Returns the greatest finite value, as {@link #min} does the least. */
    public Optional<Number> max() {
        return bound(maxInteger, max);
    }

    private Optional<Number> bound(long ofIntegers, double ofFloats) {
        if (minInteger <= maxInteger) {
            return Optional.of(ofIntegers);
        }
        return min <= max ? Optional.of(shortest(ofFloats, dtype)) : Optional.empty();
    }

    /** Returns how many values are NaN. */
    public long nans() {
        return nans;
    }

    /** Returns how many values are infinite. */
    public long infinities() {
        return infinities;
    }

    /** Returns what a cast to each of {@link #DTYPES} would do. It is empty unless the tensor is floating. */
    public Map<DType, CastError> casts() {
        return Collections.unmodifiableMap(casts);
    }

    /**
     * Returns the relative error in each of {@link #FORMATS}, which is absent if a value is not finite, or beyond the format's range. The map is empty
     * unless the tensor has two or more dimensions, and floats of 16 bits or more.
     */
    public Map<ScaledFormat, OptionalDouble> scaledErrors() {
        return Collections.unmodifiableMap(scaledErrors);
    }
}
