package dev.mezzo.tensor.internal.ops;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.CrossEntropy;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.Definition;
import dev.mezzo.tensor.internal.Handle;
import dev.mezzo.tensor.internal.Types;

/** Loss functions. Each computes in f32 or wider, and rounds once. */
public final class Losses {
    private static final Definition CROSS_ENTROPY = Definition.typedByFirst(1, "crossEntropy");

    private Losses() {}

    public static Tensor crossEntropy(
            Tensor logits, Tensor targets, long ignored, double smoothing, Reduction reduction) {
        Types.requireFloating("crossEntropy", logits);
        if (logits.rank() == 0
                || logits.size(-1) == 0
                || !Products.withoutLast(logits.shape()).equals(targets.shape())) {
            throw new IllegalArgumentException(
                    "crossEntropy: logits of shape %s do not fit targets of shape %s; they must be [.., classes] and [..]"
                            .formatted(logits.shape(), targets.shape()));
        }
        if (!(smoothing >= 0 && smoothing <= 1)) {
            throw new IllegalArgumentException(
                    "crossEntropy: label smoothing is %s; pass a share from 0 to 1".formatted(smoothing));
        }
        return CROSS_ENTROPY.compose(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor classes = Types.indices("crossEntropy", call.argument(1));
                    Tensor losses = x.dtype() == DType.F64
                            ? composedRows(x, classes, ignored, smoothing)
                            : fusedRows(x, classes, ignored, (float) smoothing);
                    Tensor loss = reduction == Reduction.MEAN
                            ? losses.sum().div(classes.ne(ignored).sum())
                            : reduce(losses, reduction);
                    return loss.to(x.dtype());
                },
                logits,
                targets);
    }

    /** Returns each row's loss, in f32. */
    private static Tensor fusedRows(Tensor logits, Tensor targets, long ignored, float smoothing) {
        return CROSS_ENTROPY.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    Handle classes = Handle.of(call.argument(1));
                    call.gradient(
                            0,
                            dy -> {
                                Handle dx = Handle.empty(DType.F32, x.shape());
                                new CrossEntropy(x.operand(), classes.operand(), ignored, smoothing)
                                        .backward(Handle.of(dy).operand(), dx.operand());
                                return dx;
                            },
                            x,
                            classes);
                    Handle losses = Handle.empty(DType.F32, classes.shape());
                    new CrossEntropy(x.operand(), classes.operand(), ignored, smoothing).forward(losses.operand());
                    return losses;
                },
                logits,
                targets);
    }

    private static Tensor composedRows(Tensor logits, Tensor classes, long ignored, double smoothing) {
        Tensor skipped = classes.eq(ignored);
        Tensor surprise = logits.logSoftmax(-1).neg();
        Tensor losses = surprise.gather(-1, classes.maskedFill(skipped, 0).unsqueeze(-1))
                .squeeze(-1);
        if (smoothing > 0) {
            losses = losses.mul(1 - smoothing).add(surprise.mean(-1).mul(smoothing));
        }
        return losses.maskedFill(skipped, 0);
    }

    private static Tensor reduce(Tensor losses, Reduction reduction) {
        return switch (reduction) {
            case MEAN -> losses.mean();
            case SUM -> losses.sum();
            case NONE -> losses;
        };
    }
}
