package dev.mezzo.tensor.internal.ops.nn;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.nn.CrossEntropy;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Derivative;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import dev.mezzo.tensor.internal.ops.pointwise.Selection;
import org.jspecify.annotations.Nullable;

/** The cross-entropy of logits with classes. It computes in f32 or wider, and rounds once. */
public record CrossEntropies(long ignored, double smoothing, Reduction reduction) {
    static final Definition CROSS_ENTROPY = Definition.typedByFirst(1, "crossEntropy");

    public Tensor apply(Tensor logits, Tensor targets, @Nullable Tensor weights) {
        Types.requireFloating("crossEntropy", logits);
        if (logits.rank() == 0
                || logits.size(-1) == 0
                || !Dims.withoutLast(logits.shape()).equals(targets.shape())) {
            throw new IllegalArgumentException(
                    "crossEntropy: logits of shape %s do not fit targets of shape %s; they must be [.., classes] and [..]"
                            .formatted(logits.shape(), targets.shape()));
        }
        if (!(smoothing >= 0 && smoothing <= 1)) {
            throw new IllegalArgumentException(
                    "crossEntropy: label smoothing is %s; pass a share from 0 to 1".formatted(smoothing));
        }
        if (weights != null && !weights.shape().equals(Shape.of(logits.size(-1)))) {
            throw new IllegalArgumentException(
                    "crossEntropy: the class weights have shape %s; logits of shape %s need [%d]"
                            .formatted(weights.shape(), logits.shape(), logits.size(-1)));
        }
        return CROSS_ENTROPY.compose(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor classes = Types.indices("crossEntropy", call.argument(1));
                    Tensor w = weights == null ? null : call.argument(2);
                    Tensor loss = reduced(x, classes, w);
                    // One row's loss, or a sum of them, may overflow f32 where the mean does not.
                    boolean overflowed = x.dtype() != DType.F64 && !Folds.allFinite(loss) && Folds.allFinite(x);
                    return (overflowed ? reduced(x.to(DType.F64), classes, w) : loss).to(x.dtype());
                },
                weights == null ? new Tensor[] {logits, targets} : new Tensor[] {logits, targets, weights});
    }

    private Tensor reduced(Tensor x, Tensor classes, @Nullable Tensor givenWeights) {
        Tensor counted = classes.ne(ignored);
        Tensor weights = givenWeights == null ? null : givenWeights.to(Promotion.accumulator(x.dtype()));
        Tensor shares = weights == null
                ? counted
                : Selection.where(counted, at(weights.expand(x.shape().toArray()), classes), Tensor.scalar(0f));
        Tensor losses;
        if (x.dtype() == DType.F64 || (weights != null && smoothing > 0)) {
            losses = composedRows(widened(x), classes, weights);
        } else {
            losses = weights == null
                    ? fusedRows(x, classes)
                    : fusedRows(x, classes).mul(shares);
        }
        return switch (reduction) {
            case MEAN -> losses.sum().div(shares.sum());
            case SUM -> losses.sum();
            case NONE -> losses;
        };
    }

    /** Returns each row's value at its class; at class 0 for an ignored row. */
    private Tensor at(Tensor rows, Tensor classes) {
        return rows.gather(-1, classes.maskedFill(classes.eq(ignored), 0).unsqueeze(-1))
                .squeeze(-1);
    }

    /** Returns each row's loss, in f32. */
    private Tensor fusedRows(Tensor logits, Tensor targets) {
        return CROSS_ENTROPY.apply(
                call -> {
                    Handle x = Handle.of(call.argument(0));
                    Handle classes = Handle.of(call.argument(1));
                    call.gradient(
                            0,
                            dy -> {
                                if (Autograd.isOn()) {
                                    return Derivative.through(
                                                    given -> composedRows(given.getFirst(), classes, null), dy, x)
                                            .getFirst();
                                }
                                Handle dx = Handle.empty(DType.F32, x.shape());
                                new CrossEntropy(x.operand(), classes.operand(), ignored, (float) smoothing)
                                        .backward(Handle.of(dy).operand(), dx.operand());
                                return dx;
                            },
                            x,
                            classes);
                    Handle losses = Handle.empty(DType.F32, classes.shape());
                    new CrossEntropy(x.operand(), classes.operand(), ignored, (float) smoothing)
                            .forward(losses.operand());
                    return losses;
                },
                logits,
                targets);
    }

    private Tensor composedRows(Tensor logits, Tensor classes, @Nullable Tensor weights) {
        Tensor surprise = weights == null
                ? logits.logSoftmax(-1).neg()
                : logits.logSoftmax(-1).mul(weights.neg());
        Tensor losses = at(surprise, classes);
        if (smoothing > 0) {
            losses = losses.mul(1 - smoothing).add(surprise.mean(-1).mul(smoothing));
        }
        return losses.maskedFill(classes.eq(ignored), 0);
    }
}
