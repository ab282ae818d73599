package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Losses that are made of other operations. Each computes in f32 or wider, and rounds once. */
public final class ComposedLosses {
    private static final Definition L1 = Definition.promoting("l1Loss");
    private static final Definition KL = Definition.promoting("klDiv");

    private ComposedLosses() {}

    public static Tensor l1(Tensor input, Tensor targets, Reduction reduction) {
        requireAlike(L1, input, targets);
        return L1.compose(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor t = call.argument(1);
                    return withoutOverflow(
                            Types.promoted("l1Loss", x, t),
                            wide -> reduced(x.to(wide).sub(t.to(wide)).abs(), reduction));
                },
                input,
                targets);
    }

    /** This works in f64, since the two logarithms cancel where the distributions are close. */
    public static Tensor klDiv(Tensor logProbabilities, Tensor targets, Reduction reduction) {
        requireAlike(KL, logProbabilities, targets);
        return KL.compose(
                call -> {
                    DType dtype = Types.promoted("klDiv", call.argument(0), call.argument(1));
                    Tensor t = call.argument(1).to(DType.F64);
                    Tensor impossible = t.eq(0);
                    Tensor logRatio = t.maskedFill(impossible, 1)
                            .log()
                            .sub(call.argument(0).to(DType.F64));
                    return reduced(logRatio.maskedFill(impossible, 0).mul(t), reduction)
                            .to(dtype);
                },
                logProbabilities,
                targets);
    }

    /** Tells whether the targets of a cross-entropy are probabilities, and not classes. */
    public static boolean areSoft(Tensor logits, Tensor targets) {
        return targets.dtype().isFloating()
                && targets.rank() > 0
                && targets.shape().equals(logits.shape());
    }

    public static Tensor softCrossEntropy(
            CrossEntropies options, Tensor logits, Tensor targets, @Nullable Tensor weights) {
        Types.requireFloating("crossEntropy", logits);
        long classes = logits.size(-1);
        double smoothing = options.smoothing();
        if (classes == 0 || (weights != null && !weights.shape().equals(Shape.of(classes)))) {
            throw new IllegalArgumentException(
                    "crossEntropy: logits of shape %s do not fit the class weights (%s); they must be [.., classes] and [classes], with 1 class or more"
                            .formatted(logits.shape(), weights == null ? "none" : weights.shape()));
        }
        if (!(smoothing >= 0 && smoothing <= 1)) {
            throw new IllegalArgumentException(
                    "crossEntropy: label smoothing is %s; pass a share from 0 to 1".formatted(smoothing));
        }
        if (options.ignored() >= 0) {
            throw new IllegalArgumentException(
                    "crossEntropy: targets that are probabilities have no index %d to ignore; pass -100"
                            .formatted(options.ignored()));
        }
        return CrossEntropies.CROSS_ENTROPY.compose(
                call -> withoutOverflow(call.argument(0).dtype(), wide -> {
                    Tensor shares = call.argument(1).to(wide);
                    shares = smoothing == 0 ? shares : shares.mul(1 - smoothing).add(smoothing / (double) classes);
                    shares = weights == null
                            ? shares
                            : shares.mul(call.argument(2).to(wide));
                    return reduced(
                            call.argument(0)
                                    .to(wide)
                                    .logSoftmax(-1)
                                    .mul(shares)
                                    .sum(-1)
                                    .neg(),
                            options.reduction());
                }),
                weights == null ? new Tensor[] {logits, targets} : new Tensor[] {logits, targets, weights});
    }

    private static void requireAlike(Definition operation, Tensor input, Tensor targets) {
        Types.requireFloating(operation.name(), input);
        if (!input.shape().equals(targets.shape())) {
            throw new IllegalArgumentException(
                    "%s: the input has shape %s and the targets %s; reshape or expand one to match the other"
                            .formatted(operation, input.shape(), targets.shape()));
        }
    }

    /** A term may overflow f32 where the loss does not, and the loss is then worked out again in f64. */
    private static Tensor withoutOverflow(DType dtype, Function<DType, Tensor> lossIn) {
        Tensor loss = lossIn.apply(Promotion.accumulator(dtype));
        return (dtype == DType.F64 || Folds.allFinite(loss) ? loss : lossIn.apply(DType.F64)).to(dtype);
    }

    private static Tensor reduced(Tensor losses, Reduction reduction) {
        return switch (reduction) {
            case MEAN -> losses.mean();
            case SUM -> losses.sum();
            case NONE -> losses;
        };
    }
}
