package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.reduce.Indexing;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Reading and writing by {@link Subscripts}. The dimensions that tensors pick from are merged, so that one lookup serves. */
public final class SubscriptAccess {
    private static final Definition INDEX = Definition.typedByFirst(1, "index");
    private static final Definition INDEX_PUT = Definition.typedByFirst(1, "indexPut");

    private SubscriptAccess() {}

    public static Tensor read(Tensor input, String text, Object[] arguments) {
        Subscripts subscripts = new Subscripts("index", input.shape(), text, arguments);
        if (subscripts.picks.isEmpty()) {
            return Scope.call(() -> subscripts.oriented(subscripts.cut(input)));
        }
        return INDEX.compose(
                call -> new Picking(subscripts, subscripts.oriented(subscripts.cut(call.argument(0))), call, 1).read(),
                withPicks(subscripts, input));
    }

    public static Tensor write(Tensor input, Tensor values, String text, Object[] arguments) {
        Subscripts subscripts = new Subscripts("indexPut", input.shape(), text, arguments);
        return INDEX_PUT.compose(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor view = subscripts.cut(x);
                    Tensor given = call.argument(1).to(x.dtype());
                    Tensor written = subscripts.picks.isEmpty()
                            ? broadcast(subscripts, given, view.shape())
                            : new Picking(subscripts, subscripts.oriented(view), call, 2).write(given);
                    return !subscripts.picks.isEmpty() && view.numel() == x.numel()
                            ? Views.reshape(subscripts.oriented(written), x.shape())
                            : overwritten(subscripts, x, subscripts.oriented(written));
                },
                withPicks(subscripts, input, values));
    }

    private static Tensor[] withPicks(Subscripts subscripts, Tensor... operands) {
        return Stream.concat(Stream.of(operands), subscripts.picks.stream().map(Subscripts.Pick::tensor))
                .toArray(Tensor[]::new);
    }

    /** As in NumPy, the values may have more dimensions than their place, if those have size 1. */
    private static Tensor broadcast(Subscripts subscripts, Tensor values, Shape place) {
        if (IntStream.rangeClosed(1, values.rank())
                .anyMatch(back ->
                        values.size(-back) != 1 && (back > place.rank() || values.size(-back) != place.size(-back)))) {
            throw subscripts.refusal(
                    "the values have shape %s; they must broadcast to %s".formatted(values.shape(), place));
        }
        Shape trimmed = Shapes.splice(values.shape(), 0, Math.max(values.rank() - place.rank(), 0));
        return Views.reshape(values, trimmed).expand(place.toArray());
    }

    /** Returns a copy in which the subscripts' view has new values. */
    private static Tensor overwritten(Subscripts subscripts, Tensor whole, Tensor part) {
        return INDEX_PUT.apply(
                call -> {
                    call.gradient(0, dy -> overwritten(subscripts, dy, Tensor.zeros(dy.dtype())));
                    call.gradient(1, subscripts::cut);
                    Handle x = Handle.of(call.argument(0));
                    Handle out = x.copy(x.dtype());
                    subscripts.cut(out).copyInPlace(call.argument(1));
                    return out;
                },
                whole,
                part);
    }

    /** A view whose picked dimensions are brought together and merged, with the positions that are picked along them. */
    private static final class Picking {
        private final Subscripts subscripts;
        private final List<Integer> order = new ArrayList<>();
        private final Shape permuted;
        private final int dim;
        private final Tensor merged;
        private final Tensor positions;
        private final Shape result;

        /** The tensors that pick are the call's arguments from {@code first} on. */
        Picking(Subscripts subscripts, Tensor view, Call call, int first) {
            this.subscripts = subscripts;
            List<Integer> picked = new ArrayList<>();
            Tensor flat = Tensor.scalar(0L);
            for (int i = 0; i < subscripts.picks.size(); i++) {
                Subscripts.Pick pick = subscripts.picks.get(i);
                IntStream.range(pick.dim(), pick.dim() + pick.span()).forEach(picked::add);
                long size = Shapes.product(view.shape(), pick.dim(), pick.dim() + pick.span());
                Tensor indices = fromZero(call.argument(first + i), size);
                Shapes.broadcast(subscripts.operation, flat.shape(), indices.shape());
                flat = flat.mul(size).add(indices);
            }
            // NumPy's rule: neighbouring picks stay where they are, and scattered ones come first.
            dim = picked.getLast() - picked.getFirst() == picked.size() - 1 ? picked.getFirst() : 0;
            IntStream.range(0, view.rank())
                    .filter(each -> !picked.contains(each))
                    .forEach(order::add);
            order.addAll(dim, picked);
            Tensor together = view.permute(order.stream().mapToInt(each -> each).toArray());
            permuted = together.shape();
            merged = together.flatten(dim, dim + picked.size() - 1);
            positions = flat.flatten();
            result = Shapes.splice(merged.shape(), dim, dim + 1, flat.shape().toArray());
        }

        private Tensor fromZero(Tensor pick, long size) {
            if (pick.dtype() == DType.BOOL) {
                return pick.flatten().nonzero().flatten();
            }
            Tensor indices = pick.to(DType.I64);
            if (indices.numel() == 0) {
                return indices;
            }
            long least = indices.min().toLongArray()[0];
            subscripts.requireInRange(least, size);
            subscripts.requireInRange(indices.max().toLongArray()[0], size);
            return least < 0 ? indices.remainder(size) : indices;
        }

        Tensor read() {
            return Views.reshape(merged.indexSelect(dim, positions), result);
        }

        /** Returns the view with new values, by looking each slice up among the old ones followed by the new. */
        Tensor write(Tensor values) {
            long size = merged.size(dim);
            Tensor slices = Views.reshape(
                    broadcast(subscripts, values, result), Shapes.with(merged.shape(), dim, positions.numel()));
            Handle sources = Handle.empty(DType.I64, Shape.of(size));
            Indexing.lastWrites(
                    subscripts.operation, Handle.of(positions.contiguous()).operand(), sources.operand());
            return Views.reshape(Tensor.cat(List.of(merged, slices), dim).indexSelect(dim, sources), permuted)
                    .permute(
                            IntStream.range(0, order.size()).map(order::indexOf).toArray());
        }
    }
}
