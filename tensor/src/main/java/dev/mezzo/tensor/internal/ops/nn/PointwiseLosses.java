package dev.mezzo.tensor.internal.ops.nn;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.dispatch.Invocation;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.pointwise.Formulas;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Losses that compare each element with its target. Each computes in f32 or wider, and rounds once. */
public final class PointwiseLosses {
    private static final Definition BINARY = Definition.typedByFirst(2, "binaryCrossEntropyWithLogits");
    private static final Definition MSE = Definition.promoting("mseLoss");
    private static final Definition HUBER = Definition.promoting("huberLoss");

    private PointwiseLosses() {}

    /** A function of the input, the targets and any weights, which have one dtype. */
    private interface Term {
        Tensor of(Tensor x, Tensor t, List<Tensor> weights);
    }

    public static Tensor binaryCrossEntropyWithLogits(
            Tensor logits,
            Tensor targets,
            @Nullable Tensor weights,
            @Nullable Tensor positiveWeights,
            Reduction reduction) {
        Tensor[] given =
                Stream.of(weights, positiveWeights).filter(Objects::nonNull).toArray(Tensor[]::new);
        for (Tensor each : given) {
            Shapes.requireBroadcastsTo("binaryCrossEntropyWithLogits (weights)", each.shape(), logits.shape());
            if (each.requiresGrad()) {
                throw new IllegalArgumentException(
                        "binaryCrossEntropyWithLogits: the weights get no gradient; detach() them");
            }
        }

        Term ofTrue = (_, t, w) -> w.stream().reduce(t, Tensor::mul);
        Term ofFalse = (_, t, w) -> {
            Tensor rest =
                    Autograd.isOn() ? t.neg().add(1) : Formulas.map(BINARY, Formula.SUB, Formulas.number(1, t), t);
            return weights == null ? rest : rest.mul(w.getFirst());
        };
        Term loss = (x, t, w) -> Formulas.of(Formula.BINARY_ENTROPY, x, ofTrue.of(x, t, w), ofFalse.of(x, t, w));
        Term byInput = (x, t, w) -> Autograd.isOn()
                ? x.sigmoid().mul(ofFalse.of(x, t, w)).sub(x.neg().sigmoid().mul(ofTrue.of(x, t, w)))
                : Formulas.of(Formula.BINARY_ENTROPY_SLOPE, x, ofTrue.of(x, t, w), ofFalse.of(x, t, w));
        Term byTarget = (x, _, w) -> {
            Tensor slope = positiveWeights == null
                    ? x.neg()
                    : (Autograd.isOn()
                                    ? x.neg().softplus().mul(w.getLast().sub(1))
                                    : Formulas.of(
                                            Formula.BINARY_ENTROPY,
                                            x,
                                            w.getLast().sub(1),
                                            Formulas.number(0, x)))
                            .sub(x);
            return weights == null ? slope : slope.mul(w.getFirst());
        };
        return new Loss(BINARY, loss, byInput, byTarget).apply(logits, targets, reduction, given);
    }

    public static Tensor mse(Tensor input, Tensor targets, Reduction reduction) {
        Term slope = (x, t, _) -> Formulas.times(x.sub(t), Formulas.number(2, x));
        return new Loss(MSE, (x, t, _) -> x.sub(t).pow(2), slope, (x, t, w) -> slope.of(t, x, w))
                .apply(input, targets, reduction);
    }

    public static Tensor huber(Tensor input, Tensor targets, double delta, Reduction reduction) {
        if (!(delta > 0)) {
            throw new IllegalArgumentException("huberLoss: delta is %s; pass a positive one".formatted(delta));
        }
        Term slope = (x, t, _) ->
                Autograd.isOn() ? x.sub(t).clamp(-delta, delta) : x.sub(t).clampInPlace(-delta, delta);
        Term loss = (x, t, _) -> Formulas.of(Formula.HUBER, x, t, Formulas.number(delta, x));
        return new Loss(HUBER, loss, slope, (x, t, w) -> slope.of(t, x, w)).apply(input, targets, reduction);
    }

    /** A loss of each element and its target, with its derivatives by the two. */
    private record Loss(Definition operation, Term loss, Term byInput, Term byTarget) {
        Tensor apply(Tensor input, Tensor targets, Reduction reduction, Tensor... weights) {
            Types.requireFloating(operation.name(), input);
            if (!input.shape().equals(targets.shape())) {
                throw new IllegalArgumentException(
                        "%s: the input has shape %s and the targets %s; reshape or expand one to match the other"
                                .formatted(operation, input.shape(), targets.shape()));
            }
            long divisor = reduction == Reduction.MEAN ? input.numel() : 1;
            Tensor[] arguments =
                    Stream.concat(Stream.of(input, targets), Stream.of(weights)).toArray(Tensor[]::new);
            return operation.apply(
                    call -> {
                        DType dtype = Types.promoted(operation.name(), call.argument(0), call.argument(1));
                        DType wide = Promotion.accumulator(dtype);
                        Tensor[] all = new Tensor[arguments.length];
                        Arrays.setAll(
                                all,
                                i -> wide == DType.F32
                                                && Promotion.isHalf(
                                                        call.argument(i).dtype())
                                        ? widened(call.argument(i))
                                        : call.argument(i).to(wide));
                        Invocation.holding(call, 0, all[0]);
                        Invocation.holding(call, 1, all[1]);
                        call.gradient(
                                0,
                                dy -> evaluate(
                                        byInput,
                                        all,
                                        slope -> Formulas.times(
                                                slope, widened(dy).div(divisor))),
                                all);
                        call.gradient(
                                1,
                                dy -> evaluate(
                                        byTarget,
                                        all,
                                        slope -> Formulas.times(
                                                slope, widened(dy).div(divisor))),
                                all);
                        return evaluate(loss, all, losses -> switch (reduction) {
                                    case MEAN -> losses.mean();
                                    case SUM -> losses.sum();
                                    case NONE -> losses;
                                })
                                .to(dtype);
                    },
                    arguments);
        }

        /** A term may overflow f32 where its share of a mean does not, and is then worked out again in f64. */
        private static Tensor evaluate(Term term, Tensor[] all, UnaryOperator<Tensor> finish) {
            Tensor result = finish.apply(term.of(all[0], all[1], List.of(all).subList(2, all.length)));
            return all[0].dtype() == DType.F64 || Folds.allFinite(result)
                    ? result
                    : evaluate(term, Stream.of(all).map(x -> x.to(DType.F64)).toArray(Tensor[]::new), finish);
        }
    }
}
