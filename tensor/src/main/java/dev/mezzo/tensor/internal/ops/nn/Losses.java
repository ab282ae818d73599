package dev.mezzo.tensor.internal.ops.nn;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.nn.CrossEntropy;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import java.util.function.BinaryOperator;

/** Loss functions. Each computes in f32 or wider, and rounds once. */
public final class Losses {
    private static final Definition CROSS_ENTROPY = Definition.typedByFirst(1, "crossEntropy");
    private static final Definition BINARY = Definition.promoting("binaryCrossEntropyWithLogits");
    private static final Definition MSE = Definition.promoting("mseLoss");
    private static final Definition HUBER = Definition.promoting("huberLoss");

    private Losses() {}

    public static Tensor crossEntropy(
            Tensor logits, Tensor targets, long ignored, double smoothing, Reduction reduction) {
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

    public static Tensor binaryCrossEntropyWithLogits(Tensor logits, Tensor targets, Reduction reduction) {
        return new Pointwise(
                        (x, t) -> x.relu().sub(x.mul(t)).add(x.abs().neg().exp().log1p()),
                        (x, t) -> x.sigmoid().sub(t),
                        (x, _) -> x.neg())
                .apply(BINARY, logits, targets, reduction);
    }

    public static Tensor mse(Tensor input, Tensor targets, Reduction reduction) {
        BinaryOperator<Tensor> slope = (x, t) -> x.sub(t).mul(2);
        return new Pointwise((x, t) -> x.sub(t).pow(2), slope, (x, t) -> slope.apply(t, x))
                .apply(MSE, input, targets, reduction);
    }

    public static Tensor huber(Tensor input, Tensor targets, double delta, Reduction reduction) {
        if (!(delta > 0)) {
            throw new IllegalArgumentException("huberLoss: delta is %s; pass a positive one".formatted(delta));
        }
        BinaryOperator<Tensor> slope = (x, t) -> x.sub(t).clamp(-delta, delta);
        BinaryOperator<Tensor> loss = (x, t) -> {
            Tensor distance = x.sub(t).abs();
            Tensor capped = distance.minimum(delta);
            return distance.sub(capped.mul(0.5)).mul(capped);
        };
        return new Pointwise(loss, slope, (x, t) -> slope.apply(t, x)).apply(HUBER, input, targets, reduction);
    }

    /** A loss of each element and its target, with its derivatives by the two. */
    private record Pointwise(
            BinaryOperator<Tensor> loss, BinaryOperator<Tensor> byInput, BinaryOperator<Tensor> byTarget) {
        Tensor apply(Definition operation, Tensor input, Tensor targets, Reduction reduction) {
            Types.requireFloating(operation.name(), input);
            if (!input.shape().equals(targets.shape())) {
                throw new IllegalArgumentException(
                        "%s: the input has shape %s and the targets %s; reshape or expand one to match the other"
                                .formatted(operation, input.shape(), targets.shape()));
            }
            long divisor = reduction == Reduction.MEAN ? input.numel() : 1;
            return operation.apply(
                    call -> {
                        DType dtype = Types.promoted(operation.name(), call.argument(0), call.argument(1));
                        Tensor x = dtype == DType.F64 ? call.argument(0).to(dtype) : widened(call.argument(0));
                        Tensor given = call.argument(1);
                        Tensor t = given.dtype().isFloating() ? widened(given) : given.to(x.dtype());
                        call.gradient(
                                0, dy -> byInput.apply(x, t).mul(widened(dy).div(divisor)), x, t);
                        call.gradient(
                                1, dy -> byTarget.apply(x, t).mul(widened(dy).div(divisor)), x, t);
                        return reduce(loss.apply(x, t), reduction).to(dtype);
                    },
                    input,
                    targets);
        }
    }

    private static Tensor reduce(Tensor losses, Reduction reduction) {
        return switch (reduction) {
            case MEAN -> losses.mean();
            case SUM -> losses.sum();
            case NONE -> losses;
        };
    }
}
