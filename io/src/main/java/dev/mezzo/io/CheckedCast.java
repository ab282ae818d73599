package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;

/**
 * A cast of stored tensors that may round their values, and refuses to do more than that. Immutable.
 *
 * {@snippet :
 * Tensor half = CheckedCast.to(DType.F16).apply("weight", file.stream("weight")).toTensor();
 * }
 */
public final class CheckedCast {
    private final DType target;
    private final Rounding rounding;
    private final boolean allowsUnderflow;

    /** What a cast would have done to a tensor. */
    public enum Loss {
        /** A finite value is beyond the dtype's range, or an infinity would become NaN. */
        OVERFLOW,
        /** More than half of the values that are not zero would become zero. */
        UNDERFLOW,
        /** An integer or boolean dtype lacks one of the values. */
        INEXACT
    }

    /** Names a tensor that was not cast, and the value that was in the way. */
    public static final class LossException extends IOException {
        private static final long serialVersionUID = 1;

        /** The tensor's name. */
        private final String tensor;

        /** What the cast would have done. */
        private final Loss loss;

        private LossException(String tensor, Loss loss, String reason) {
            super("tensor %s %s".formatted(Origin.quote(tensor), reason));
            this.tensor = tensor;
            this.loss = loss;
        }

        /** Returns the name that was passed to {@link #apply}. */
        public String tensor() {
            return tensor;
        }

        /** Returns what the cast would have done. */
        public Loss loss() {
            return loss;
        }
    }

    private CheckedCast(DType target, Rounding rounding, boolean allowsUnderflow) {
        this.target = target;
        this.rounding = rounding;
        this.allowsUnderflow = allowsUnderflow;
    }

    /** Returns the cast to a dtype that rounds to nearest, and refuses every {@link Loss}. */
    public static CheckedCast to(DType target) {
        return new CheckedCast(target, Rounding.NEAREST_EVEN, false);
    }

    /** Sets how floats are rounded. A {@linkplain Rounding#saturating saturating} rounding allows overflow. */
    public CheckedCast withRounding(Rounding chosen) {
        return new CheckedCast(target, chosen, allowsUnderflow);
    }

    /** Allows or forbids turning most of a tensor into zeros. */
    public CheckedCast withUnderflow(boolean allowed) {
        return new CheckedCast(target, rounding, allowed);
    }

    /** Returns a tensor's stream in the target dtype. Going through it throws a {@link LossException} for a loss. */
    public TensorStream apply(String name, TensorStream stream) {
        if (stream.dtype() == target && !rounding.saturates()) {
            return stream;
        }
        return new TensorStream(target, stream.shape(), receiver -> {
            Tally tally = new Tally(name);
            stream.forEach((piece, start) -> receiver.accept(tally.cast(piece, start), start));
            if (2 * tally.flushed > tally.nonZero) {
                throw new LossException(
                        name,
                        Loss.UNDERFLOW,
                        "has %d values that are not zero, and %d of them would become zero in %s"
                                .formatted(tally.nonZero, tally.flushed, target));
            }
        });
    }

    /** Throws what {@link #apply} would, and reads nothing where no value can be lost. */
    void check(String name, TensorStream stream) throws IOException {
        if (!holdsAllOf(stream.dtype())) {
            apply(name, stream).forEach((_, _) -> {});
        }
    }

    /** Tells whether the target has every value of a dtype, so that there is nothing to check. */
    private boolean holdsAllOf(DType source) {
        return source == target
                || source == DType.BOOL
                || (source.isFloating() && target.isFloating() && target.byteSize() > source.byteSize());
    }

    /** One pass over a tensor. */
    private final class Tally {
        private final String name;
        private long nonZero;
        private long flushed;

        Tally(String name) {
            this.name = name;
        }

        Tensor cast(Tensor piece, long start) throws LossException {
            if (!target.isFloating()) {
                Tensor result = piece.to(target);
                DType common = piece.dtype().isFloating() ? DType.F64 : DType.I64;
                refuseAny(piece, piece.to(common).ne(result.to(common)), Loss.INEXACT, "which %s lacks");
                return result;
            }
            Tensor result = piece.to(target, rounding.startingAt(rounding.firstIndex() + start));
            if (holdsAllOf(piece.dtype())) {
                return result;
            }
            Tensor before = computable(piece);
            Tensor after = computable(result);
            if (!rounding.saturates()) {
                // Rounding toward zero clamps by itself, and would hide an overflow.
                Tensor outcome = rounding.mode() == Rounding.Mode.TOWARD_ZERO ? computable(piece.to(target)) : after;
                if (outcome.isFinite().all().item() == 0) {
                    Tensor spoiled = outcome.isFinite().logicalNot().logicalAnd(outcome.ne(before));
                    refuseAny(piece, spoiled.logicalAnd(before.eq(before)), Loss.OVERFLOW, "which overflows %s");
                }
            }
            if (!allowsUnderflow) {
                long count = (long) before.ne(0).sum().item();
                nonZero += count;
                flushed += count - (long) after.ne(0).sum().item();
            }
            return result;
        }

        private void refuseAny(Tensor piece, Tensor lost, Loss loss, String reason) throws LossException {
            if (lost.any().item() != 0) {
                Tensor value =
                        piece.select(0, (long) lost.to(DType.I32).argmax(0).item());
                Number shown = piece.dtype().isFloating()
                        ? TensorStatistics.shortest(value.item(), piece.dtype())
                        : (Number) value.to(DType.I64).toLongArray()[0];
                throw new LossException(
                        name, loss, "holds %s, %s".formatted(shown, reason.replace("%s", target.name())));
            }
        }
    }

    /** There is no arithmetic in fp8. */
    private static Tensor computable(Tensor piece) {
        return piece.dtype().byteSize() == 1 ? piece.to(DType.F32) : piece;
    }
}
