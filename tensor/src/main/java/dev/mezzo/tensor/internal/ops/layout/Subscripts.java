package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What stands between Python's brackets, resolved against a shape. Numbers, ranges and new axes cut a view out of the tensor.
 * Some of that view's dimensions are then read backward, and tensors pick from others.
 */
final class Subscripts {
    private static final String PLACEHOLDER = "{}";

    /** A tensor of indices, or a mask, for {@code span} dimensions of the view that start at {@code dim}. */
    record Pick(Tensor tensor, int dim, int span) {}

    final String operation;
    final List<Pick> picks = new ArrayList<>();
    private final List<UnaryOperator<Tensor>> cuts = new ArrayList<>();
    private final List<Integer> reversed = new ArrayList<>();
    private final String text;
    private final Shape shape;

    /** The next dimension of the tensor, and of the view. */
    private int source;

    private int target;

    private sealed interface Item {}

    private record Position(long index) implements Item {}

    private record Range(@Nullable Long start, @Nullable Long stop, long step) implements Item {}

    private record Indices(Tensor tensor) implements Item {}

    private record Mask(Tensor tensor) implements Item {}

    private enum Marker implements Item {
        NEW_AXIS,
        ELLIPSIS
    }

    Subscripts(String operation, Shape shape, String text, Object[] arguments) {
        this.operation = operation;
        this.text = text;
        this.shape = shape;
        int placeholders = text.splitWithDelimiters(Pattern.quote(PLACEHOLDER), -1).length / 2;
        if (placeholders != arguments.length) {
            throw refusal("%d argument(s) for %d {}; pass one for each".formatted(arguments.length, placeholders));
        }
        Iterator<Object> values = Arrays.asList(arguments).iterator();
        List<Item> items = new ArrayList<>();
        for (String word : text.split(",", -1)) {
            items.add(parse(word.strip(), values));
        }
        int named = items.stream().mapToInt(Subscripts::span).sum();
        if (named > shape.rank()) {
            throw refusal("%d dimension(s) are indexed; index at most %d".formatted(named, shape.rank()));
        }
        if (Collections.frequency(items, Marker.ELLIPSIS) > 1) {
            throw refusal("there are several ellipses; keep one, and write : for each dimension of the others");
        }
        items.forEach(item -> add(item, shape.rank() - named));
    }

    /** Returns a new handle on the view, with every dimension still forward. */
    Tensor cut(Tensor whole) {
        Tensor view = cuts.isEmpty() ? Views.reshape(whole, shape) : whole;
        for (UnaryOperator<Tensor> cut : cuts) {
            view = cut.apply(view);
        }
        return view;
    }

    /** Reverses the view's dimensions that have a negative step, or turns them back. */
    Tensor oriented(Tensor view) {
        return reversed.isEmpty()
                ? view
                : view.flip(reversed.stream().mapToInt(dim -> dim).toArray());
    }

    IllegalArgumentException refusal(String problem) {
        return new IllegalArgumentException(describe(problem));
    }

    void requireInRange(long index, long size) {
        if (index < -size || index >= size) {
            throw new IndexOutOfBoundsException(describe("index %d is out of range for size %d; use one from %d to %d"
                    .formatted(index, size, -size, size - 1)));
        }
    }

    private String describe(String problem) {
        return "%s: in [%s] of shape %s, %s".formatted(operation, text, shape, problem);
    }

    private Item parse(String word, Iterator<Object> values) {
        String[] bounds = word.split(":", -1);
        if (bounds.length == 2 || bounds.length == 3) {
            Long start = bound(bounds[0], values);
            Long stop = bound(bounds[1], values);
            Long step = bounds.length == 3 ? bound(bounds[2], values) : null;
            if (step != null && step == 0) {
                throw refusal("a step is 0; use a positive or a negative one");
            }
            return new Range(start, stop, step == null ? 1 : step);
        }
        return switch (word) {
            case "..." -> Marker.ELLIPSIS;
            case "None" -> Marker.NEW_AXIS;
            case PLACEHOLDER -> given(values.next());
            default -> new Position(number(word));
        };
    }

    private @Nullable Long bound(String word, Iterator<Object> values) {
        if (word.isBlank()) {
            return null;
        } else if (!word.strip().equals(PLACEHOLDER)) {
            return number(word.strip());
        } else if (given(values.next()) instanceof Position(long index)) {
            return index;
        }
        throw refusal("the bound of a range is a mask or has dimensions; pass one integer");
    }

    private long number(String word) {
        try {
            return Long.parseLong(word);
        } catch (NumberFormatException _) {
            throw refusal("'%s' is no subscript; write an integer, start:stop:step, None, ... or {}".formatted(word));
        }
    }

    private Item given(@Nullable Object value) {
        return switch (value) {
            case Long index -> new Position(index);
            case Integer index -> new Position(index);
            case Tensor mask when mask.dtype() == DType.BOOL -> new Mask(mask);
            case Tensor indices
            when indices.dtype().isInteger() ->
                indices.rank() == 0 ? new Position(indices.toLongArray()[0]) : new Indices(indices);
            case Tensor other ->
                throw refusal("the indices are %s; cast them with to(DType.I64)".formatted(other.dtype()));
            case null, default ->
                throw refusal("an argument is %s; pass an int, a long, or a tensor of integers or booleans"
                        .formatted(
                                value == null ? "null" : "a " + value.getClass().getSimpleName()));
        };
    }

    private static int span(Item item) {
        return switch (item) {
            case Marker _ -> 0;
            case Mask(Tensor mask) -> mask.rank();
            case Position _, Range _, Indices _ -> 1;
        };
    }

    private void add(Item item, int unnamed) {
        int dim = target;
        switch (item) {
            case Marker.ELLIPSIS -> {
                source += unnamed;
                target += unnamed;
            }
            case Marker.NEW_AXIS -> {
                cuts.add(x -> x.unsqueeze(dim));
                target++;
            }
            case Position(long index) -> {
                requireInRange(index, shape.size(source));
                cuts.add(x -> x.select(dim, index));
            }
            case Range range -> addRange(range, target++, shape.size(source));
            case Indices(Tensor indices) -> picks.add(new Pick(indices, target++, 1));
            case Mask(Tensor mask) -> addMask(mask);
        }
        source += span(item);
    }

    private void addRange(Range range, int dim, long size) {
        long step = Math.abs(Math.clamp(range.step, -size - 1, size + 1));
        if (range.step > 0) {
            long start = range.start == null ? 0 : range.start;
            long stop = range.stop == null ? size : range.stop;
            if (start != 0 || stop < size || step != 1) {
                cuts.add(x -> x.slice(dim, start, stop, step));
            }
            return;
        }
        long start = range.start == null ? size - 1 : clipped(range.start, size);
        long stop = range.stop == null ? -1 : clipped(range.stop, size);
        long lowest = start > stop ? start - (start - stop - 1) / step * step : start + 1;
        cuts.add(x -> x.slice(dim, lowest, start + 1, step));
        reversed.add(dim);
    }

    /** Resolves a bound of a range that runs backward, where -1 is then the place before the first. */
    private static long clipped(long bound, long size) {
        return Math.clamp(bound < 0 ? bound + size : bound, -1, size - 1);
    }

    private void addMask(Tensor mask) {
        Shape covered = Shape.of(Arrays.copyOfRange(shape.toArray(), source, source + mask.rank()));
        if (!covered.equals(mask.shape())) {
            throw refusal(
                    "a mask has shape %s; at dimension %d it must be %s".formatted(mask.shape(), source, covered));
        }
        picks.add(new Pick(mask, target, Math.max(mask.rank(), 1)));
        if (mask.rank() == 0) {
            add(Marker.NEW_AXIS, 0);
        }
        target += mask.rank();
    }
}
