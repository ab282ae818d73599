package dev.mezzo.tensor.internal.ops.reduce;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import dev.mezzo.tensor.internal.ops.layout.Views;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Einstein summation, as matrix products of the operands from left to right. A dimension's label is its letter, or under an
 * ellipsis its negative position from that ellipsis's end.
 */
public final class Einsum {
    private static final Definition EINSUM = Definition.promoting("einsum").approximable();
    private static final String ELLIPSIS = "...";
    private static final Pattern TERM = Pattern.compile("[a-zA-Z]*(\\.\\.\\.[a-zA-Z]*)?");

    private final String equation;
    private final List<Shape> shapes;
    private final List<List<Integer>> inputs = new ArrayList<>();
    private final List<Integer> output;

    /** The size of each label, after broadcasting. */
    private final Map<Integer, Long> sizes = new TreeMap<>();

    /** A tensor with a label for each dimension. */
    private record Labelled(Tensor tensor, List<Integer> labels) {}

    public static Tensor apply(String equation, Tensor[] operands) {
        Einsum einsum =
                new Einsum(equation, Stream.of(operands).map(Tensor::shape).toList());
        return EINSUM.compose(einsum::contract, operands);
    }

    private Einsum(String equation, List<Shape> shapes) {
        this.equation = equation;
        this.shapes = shapes;
        String[] sides = equation.replace(" ", "").split("->", 2);
        String[] terms = sides[0].split(",", -1);
        if (terms.length != shapes.size()) {
            throw refusal(
                    "there are %d term(s) for %d operand(s); pass one for each".formatted(terms.length, shapes.size()));
        }
        for (int i = 0; i < terms.length; i++) {
            addInput(terms[i], shapes.get(i));
        }
        List<Integer> all = inputs.stream().flatMap(List::stream).toList();
        List<Integer> known = List.copyOf(sizes.keySet());
        output = sides.length == 1
                ? those(known, label -> label < 0 || Collections.frequency(all, label) == 1)
                : labels(sides[1], those(known, label -> label < 0).size());
        if (!known.containsAll(output) || Set.copyOf(output).size() != output.size()) {
            throw refusal(
                    "the result has a letter twice, or one that no operand has; use the operands' letters, each at most once");
        }
    }

    private IllegalArgumentException refusal(String problem) {
        return new IllegalArgumentException("einsum: in '%s' of shapes %s, %s".formatted(equation, shapes, problem));
    }

    private List<Integer> labels(String term, int underEllipsis) {
        if (!TERM.matcher(term).matches()) {
            throw refusal(
                    "'%s' is no term; write letters and at most one ..., as in 'ij,...jk->...ik'".formatted(term));
        }
        return term.replace(ELLIPSIS, ".")
                .chars()
                .flatMap(letter -> letter == '.' ? IntStream.range(-underEllipsis, 0) : IntStream.of(letter))
                .boxed()
                .toList();
    }

    private void addInput(String term, Shape shape) {
        List<Integer> labels =
                labels(term, Math.max(shape.rank() - term.replace(ELLIPSIS, "").length(), 0));
        if (labels.size() != shape.rank()) {
            throw refusal("'%s' does not fit shape %s; write a letter for each dimension, or ... for several"
                    .formatted(term, shape));
        }
        for (int dim = 0; dim < labels.size(); dim++) {
            int label = labels.get(dim);
            long size = shape.size(dim);
            long inOperand = shape.size(labels.indexOf(label));
            long before = sizes.getOrDefault(label, 1L);
            if (size != inOperand || (size != before && size != 1 && before != 1)) {
                throw refusal(
                        "'%s' stands for the sizes %d and %d; they must be equal, or in different operands one may be 1"
                                .formatted(
                                        label < 0 ? ELLIPSIS : Character.toString(label),
                                        size != inOperand ? inOperand : before,
                                        size));
            }
            sizes.put(label, before == 1 ? size : before);
        }
        inputs.add(labels);
    }

    private Tensor contract(Call call) {
        Tensor[] operands =
                IntStream.range(0, inputs.size()).mapToObj(call::argument).toArray(Tensor[]::new);
        DType dtype = Types.promoted("einsum", operands);
        List<Labelled> factors = new ArrayList<>();
        for (int i = 0; i < operands.length; i++) {
            // A product that feeds another stays wide, so that the result is rounded once.
            factors.add(simplified(operands.length > 2 ? Casting.widened(operands[i]) : operands[i], inputs.get(i)));
        }
        Labelled product = factors.getFirst();
        for (int i = 1; i < factors.size(); i++) {
            Set<Integer> needed = new HashSet<>(output);
            factors.subList(i + 1, factors.size()).forEach(later -> needed.addAll(later.labels));
            product = multiplied(product, factors.get(i), needed);
        }
        Tensor result = permuted(summed(product, output::contains), output);
        return dtype.isFloating() ? result.to(dtype) : result;
    }

    /** Takes the diagonal of each repeated label, and drops the dimensions that only broadcast. */
    private Labelled simplified(Tensor operand, List<Integer> given) {
        Tensor x = operand;
        List<Integer> labels = new ArrayList<>(given);
        for (int dim = labels.size() - 1; dim >= 0; dim--) {
            int first = labels.indexOf(labels.get(dim));
            if (x.size(dim) != size(labels.subList(dim, dim + 1))) {
                x = x.squeeze(dim);
                labels.remove(/* index */ dim);
            } else if (first < dim) {
                List<Integer> order =
                        new ArrayList<>(IntStream.range(0, x.rank()).boxed().toList());
                order.add(first, order.remove(/* index */ dim));
                x = x.permute(array(order)).flatten(first, first + 1).slice(first, 0, Long.MAX_VALUE, x.size(dim) + 1);
                labels.remove(/* index */ dim);
            }
        }
        return new Labelled(x, labels);
    }

    private Labelled multiplied(Labelled left, Labelled right, Set<Integer> needed) {
        Labelled a = summed(left, label -> needed.contains(label) || right.labels.contains(label));
        Labelled b = summed(right, label -> needed.contains(label) || left.labels.contains(label));
        List<Integer> batch = those(a.labels, label -> b.labels.contains(label) && needed.contains(label));
        List<Integer> inner = those(a.labels, label -> b.labels.contains(label) && !needed.contains(label));
        List<Integer> rows = those(a.labels, label -> !b.labels.contains(label));
        List<Integer> columns = those(b.labels, label -> !a.labels.contains(label));
        Tensor product = matrices(a, batch, rows, inner).matmul(matrices(b, batch, inner, columns));
        List<Integer> labels = joined(batch, rows, columns);
        return new Labelled(Views.reshape(product, shapeOf(labels)), labels);
    }

    private Tensor matrices(Labelled x, List<Integer> batch, List<Integer> rows, List<Integer> columns) {
        return permuted(x, joined(batch, rows, columns)).reshape(size(batch), size(rows), size(columns));
    }

    private static Labelled summed(Labelled x, Predicate<Integer> kept) {
        int[] dims = IntStream.range(0, x.labels.size())
                .filter(dim -> !kept.test(x.labels.get(dim)))
                .toArray();
        return dims.length == 0 ? x : new Labelled(Casting.widened(x.tensor).sum(dims), those(x.labels, kept));
    }

    private static Tensor permuted(Labelled x, List<Integer> order) {
        return x.tensor.permute(order.stream().mapToInt(x.labels::indexOf).toArray());
    }

    private Shape shapeOf(List<Integer> labels) {
        return Shape.of(labels.stream()
                .mapToLong(label -> Objects.requireNonNull(sizes.get(label)))
                .toArray());
    }

    private long size(List<Integer> labels) {
        return shapeOf(labels).numel();
    }

    private static List<Integer> those(List<Integer> labels, Predicate<Integer> test) {
        return labels.stream().filter(test).toList();
    }

    private static List<Integer> joined(List<Integer> first, List<Integer> second, List<Integer> third) {
        return Stream.of(first, second, third).flatMap(List::stream).toList();
    }

    private static int[] array(List<Integer> dims) {
        return dims.stream().mapToInt(dim -> dim).toArray();
    }
}
