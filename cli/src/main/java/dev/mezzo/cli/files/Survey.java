package dev.mezzo.cli.files;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/** A tensor's range, and what the narrow formats would do to it, gathered piece by piece. */
final class Survey {
    static final List<DType> FORMATS = List.of(DType.F16, DType.BF16, DType.F8_E4M3, DType.F8_E5M2);

    /** The least and greatest finite values. */
    record Range(Number min, Number max) {}

    /** Arrays that surveys share, because fresh ones for each piece of a large file would swell the heap. */
    static final class Scratch {
        private double[] exact = {};
        private float[] rounded = {};

        private void reserve(int length) {
            if (exact.length < length) {
                exact = new double[length];
                rounded = new float[length];
            }
        }
    }

    /** What rounding to nearest in one format does to the finite values. */
    static final class Damage {
        final DType format;
        long overflowed;
        long flushed;

        private boolean anyFits;
        private double squares;
        private double squaredErrors;

        private Damage(DType format) {
            this.format = format;
        }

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

        /** Returns the 2-norm of the errors over that of the values, among those that do not overflow. */
        OptionalDouble relativeError() {
            if (!anyFits) {
                return OptionalDouble.empty();
            }
            // Doubles so small that their squares vanish are all flushed, which loses the whole of them.
            return OptionalDouble.of(squares == 0 ? Long.signum(flushed) : Math.sqrt(squaredErrors / squares));
        }
    }

    /** One for each of {@link #FORMATS}, or none unless the tensor is floating. */
    final List<Damage> damages;

    /** Null unless the tensor could be scaled. */
    @Nullable
    ScaledErrors scaled;

    long nans;
    long infinities;

    private final DType dtype;
    private double min = Double.POSITIVE_INFINITY;
    private double max = Double.NEGATIVE_INFINITY;
    private long minInteger = Long.MAX_VALUE;
    private long maxInteger = Long.MIN_VALUE;

    Survey(DType dtype) {
        this.dtype = dtype;
        this.damages = dtype.isFloating() ? FORMATS.stream().map(Damage::new).toList() : List.of();
    }

    /** Returns a value in the type that prints it with no more digits than its dtype has. */
    static Number shortest(double value, DType dtype) {
        if (dtype == DType.F64) {
            return value;
        }
        return (float) value;
    }

    void add(Tensor piece, Scratch scratch) {
        if (!dtype.isFloating()) {
            Tensor integers = piece.to(DType.I64);
            minInteger = Math.min(minInteger, integers.min().toLongArray()[0]);
            maxInteger = Math.max(maxInteger, integers.max().toLongArray()[0]);
            return;
        }
        int length = Math.toIntExact(piece.numel());
        scratch.reserve(length);
        piece.to(DType.F64).copyTo(MemorySegment.ofArray(scratch.exact).asSlice(0, (long) length * Double.BYTES));
        addRange(scratch.exact, length);
        MemorySegment rounded = MemorySegment.ofArray(scratch.rounded).asSlice(0, (long) length * Float.BYTES);
        for (Damage damage : damages) {
            piece.to(damage.format).to(DType.F32).copyTo(rounded);
            damage.add(scratch.exact, scratch.rounded, length);
        }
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

    Optional<Range> range() {
        if (minInteger <= maxInteger) {
            return Optional.of(new Range(minInteger, maxInteger));
        }
        return min <= max ? Optional.of(new Range(shortest(min, dtype), shortest(max, dtype))) : Optional.empty();
    }
}
