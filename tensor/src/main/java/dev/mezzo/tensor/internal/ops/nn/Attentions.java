package dev.mezzo.tensor.internal.ops.nn;

import static dev.mezzo.tensor.internal.ops.layout.Casting.widened;
import static dev.mezzo.tensor.internal.ops.layout.Dims.batchOf;
import static dev.mezzo.tensor.internal.ops.layout.Dims.withLast;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.nn.AttentionKernel;
import dev.mezzo.kernels.internal.pointwise.Draws;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Derivative;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;
import java.util.Arrays;
import java.util.OptionalDouble;
import java.util.function.LongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Scaled dot-product attention. The fused kernel serves unless the weights themselves are needed, for a
 * mask's gradient, or the operands are f64 or empty.
 */
public record Attentions(
        boolean causal,
        OptionalDouble scale,
        double dropout,
        @Nullable LongFunction<Draws> generator) {
    /** The mask is added to f32 scores. Lowering it would save nothing, and in f16 would make -1e9 an infinity. */
    private static final Definition ATTENTION =
            Definition.recastingFirst(3, "attention").approximable();

    public Tensor apply(Tensor query, Tensor key, Tensor value, @Nullable Tensor mask) {
        if (query.rank() < 2
                || key.rank() < 2
                || value.rank() < 2
                || query.size(-1) != key.size(-1)
                || key.size(-2) != value.size(-2)) {
            throw new IllegalArgumentException(("attention: query %s, key %s and value %s do not fit; they must be"
                            + " [.., queries, width], [.., keys, width] and [.., keys, any]")
                    .formatted(query.shape(), key.shape(), value.shape()));
        }
        Stream.of(query, key, value).forEach(operand -> Types.requireFloating("attention", operand));
        Shape batch = Stream.of(query, key, value)
                .map(operand -> batchOf(operand.shape()))
                .reduce((a, b) -> Shapes.broadcast("attention (batch dimensions)", a, b))
                .orElseThrow();
        Shape scores = withLast(batch, query.size(-2), key.size(-2));
        if (mask != null) {
            Shapes.requireBroadcastsTo("attention (mask)", mask.shape(), scores);
            if (mask.dtype().isInteger()) {
                throw new IllegalArgumentException(
                        ("attention: the mask is %s; make it BOOL with ne(0), true where a key is seen,"
                                        + " since a floating mask is added to the scores")
                                .formatted(mask.dtype()));
            }
            Types.promoted("attention (mask)", mask);
        }
        Tensor[] arguments = mask == null ? new Tensor[] {query, key, value} : new Tensor[] {query, key, value, mask};
        Draws draws = dropout != 0 && generator != null ? Dropouts.reserve(dropout, generator, scores) : null;
        if ((mask == null || !mask.requiresGrad() || !Autograd.isOn())
                && Types.promoted("attention", query, key, value) != DType.F64
                && query.numel() > 0
                && key.numel() > 0
                && value.numel() > 0) {
            return ATTENTION.apply(call -> fused(call, mask != null, batch, draws), arguments);
        }
        return ATTENTION.compose(
                call -> composed(
                        call.argument(0),
                        call.argument(1),
                        call.argument(2),
                        mask == null ? null : call.argument(3),
                        batch,
                        draws),
                arguments);
    }

    private double scaleFor(Tensor query) {
        return scale.orElse(1 / Math.sqrt((double) Math.max(query.size(-1), 1)));
    }

    private Tensor fused(Call call, boolean masked, Shape batch, @Nullable Draws draws) {
        Tensor q = call.argument(0);
        Tensor k = call.argument(1);
        Tensor v = call.argument(2);
        Tensor mask = masked ? call.argument(3) : null;
        FusedAttention attention = new FusedAttention(
                q,
                k,
                v,
                mask,
                causal,
                (float) scaleFor(q),
                draws == null ? null : new AttentionKernel.Dropout(draws, dropout));
        boolean[] needed = {call.needsGradient(0), call.needsGradient(1), call.needsGradient(2)};
        call.gradients(
                dy -> Arrays.asList(Arrays.copyOf(
                        Autograd.isOn()
                                ? Derivative.through(
                                                given -> composed(
                                                        given.get(0), given.get(1), given.get(2), mask, batch, draws),
                                                dy.getFirst(),
                                                q,
                                                k,
                                                v)
                                        .toArray(Tensor[]::new)
                                : attention.gradients(dy.getFirst(), needed),
                        masked ? 4 : 3)),
                mask == null ? new Tensor[] {q, k, v} : new Tensor[] {q, k, v, mask});
        return attention.forward(Types.promoted("attention", q, k, v), batch);
    }

    private static Tensor additive(Tensor mask) {
        return mask.dtype() == DType.BOOL
                ? Tensor.where(mask, Tensor.scalar(0f), Tensor.scalar(Float.NEGATIVE_INFINITY))
                : mask;
    }

    private Tensor composed(Tensor q, Tensor k, Tensor v, @Nullable Tensor mask, Shape batch, @Nullable Draws draws) {
        DType dtype = Types.promoted("attention", q, k, v);
        Tensor scores = widened(q).matmul(widened(k).transpose(-2, -1)).mul(scaleFor(q));
        scores = scores.to(Promotion.accumulator(dtype));
        if (mask != null) {
            scores = scores.add(additive(mask).to(scores.dtype()));
        }
        if (causal) {
            Tensor later = Tensor.ones(DType.BOOL, q.size(-2), k.size(-2)).triu(k.size(-2) - q.size(-2) + 1);
            scores = scores.maskedFill(later, Double.NEGATIVE_INFINITY);
        }
        Tensor blind = scores.eq(Double.NEGATIVE_INFINITY).all(-1, true);
        Tensor weights = scores.maskedFill(blind, 0).softmax(-1).maskedFill(blind, 0);
        if (draws != null) {
            Tensor survivors = Dropouts.survivors(dropout, draws, withLast(batch, q.size(-2), k.size(-2)));
            weights = Dropouts.dropout(weights, survivors, dropout);
        }
        return weights.matmul(widened(v)).to(dtype);
    }
}
