package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.nn.internal.SequenceLengths;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.RecurrentCell;
import dev.mezzo.tensor.spi.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What {@link LSTM} and {@link GRU} share. They read [batch, steps, in], as with PyTorch's {@code batch_first}, or
 * [steps, in]. {@link #forward} starts from a state of zeros, and returns the last layer's output at every step, of shape
 * [batch, steps, directions * hidden].
 *
 * <p>Layer k has the parameters "weight_ih_lk", "weight_hh_lk", "bias_ih_lk" and "bias_hh_lk", and its second direction has
 * those names with "_reverse". Only the products run in 16 bits, under autocast or with such parameters: from step to step,
 * the gates and the state are f32.
 */
public abstract sealed class RecurrentLayer extends Layer permits GRU, LSTM {
    private final long inputWidth;
    private final long hiddenWidth;
    private final RecurrentCell cell;
    private final int directions;
    private final RecurrentOptions options;
    private final Generator generator;

    /** By layer, and within each by direction, which is the order of the states too. */
    private final List<Weights> weights = new ArrayList<>();

    private record Weights(
            Tensor input,
            Tensor hidden,
            @Nullable Tensor inputBias,
            @Nullable Tensor hiddenBias) {}

    /** One direction of one layer: its outputs as [steps, batch, hidden], and its last state. */
    private record Pass(Tensor outputs, List<Tensor> state) {}

    @SuppressWarnings("this-escape") // The methods are final.
    RecurrentLayer(long in, long hidden, RecurrentCell cell, RecurrentOptions options, Generator generator) {
        if (in < 1 || hidden < 1 || hidden > Integer.MAX_VALUE) {
            throw new IllegalArgumentException(
                    "%s: inputs of width %d and a hidden state of width %d; use positive widths, the second below 2^31"
                            .formatted(name(), in, hidden));
        }
        this.inputWidth = in;
        this.hiddenWidth = hidden;
        this.cell = cell;
        this.directions = options.bidirectional ? 2 : 1;
        this.options = options;
        this.generator = generator;
        long rows = cell.gates * hidden;
        for (int layer = 0; layer < options.layers; layer++) {
            for (int direction = 0; direction < directions; direction++) {
                String suffix = "_l" + layer + (direction == 1 ? "_reverse" : "");
                weights.add(new Weights(
                        drawn("weight_ih" + suffix, rows, layer == 0 ? in : directions * hidden),
                        drawn("weight_hh" + suffix, rows, hidden),
                        options.hasBias ? drawn("bias_ih" + suffix, rows) : null,
                        options.hasBias ? drawn("bias_hh" + suffix, rows) : null));
            }
        }
    }

    private Tensor drawn(String name, long... shape) {
        double bound = 1 / Math.sqrt((double) hiddenWidth);
        return parameter(name, generator.uniform(-bound, bound, shape));
    }

    private String name() {
        return getClass().getSimpleName();
    }

    @Override
    protected final Tensor compute(Tensor input) {
        return unrollAll(input, null, List.of()).getFirst();
    }

    /** Returns the outputs and then the last state. An empty initial state stands for zeros. */
    final List<Tensor> runFrom(Tensor input, @Nullable Tensor lengths, List<Tensor> initial) {
        List<Tensor> inputs = new ArrayList<>(List.of(input));
        inputs.addAll(initial);
        if (lengths != null) {
            inputs.add(lengths);
        }
        return runMany(
                inputs,
                given -> unrollAll(
                        given.getFirst(),
                        lengths == null ? null : given.getLast(),
                        given.subList(1, 1 + initial.size())));
    }

    private List<Tensor> unrollAll(Tensor input, @Nullable Tensor lengths, List<Tensor> initial) {
        check(input, initial);
        if (input.rank() == 3) {
            return unrollBatch(input, lengths, initial);
        }
        List<Tensor> results = unrollBatch(
                input.unsqueeze(0),
                lengths,
                initial.stream().map(state -> state.unsqueeze(1)).toList());
        return IntStream.range(0, results.size())
                .mapToObj(i -> results.get(i).squeeze(i == 0 ? 0 : 1))
                .toList();
    }

    private void check(Tensor input, List<Tensor> initial) {
        if ((input.rank() != 2 && input.rank() != 3)
                || input.size(-1) != inputWidth
                || input.size(-2) == 0
                || !input.dtype().isFloating()) {
            throw new IllegalArgumentException(
                    "%s: the input is %s of shape %s; pass floats of shape [batch, steps, %d], with at least one step"
                            .formatted(name(), input.dtype(), input.shape(), inputWidth));
        }
        Shape wanted = input.rank() == 3
                ? Shape.of(weights.size(), input.size(0), hiddenWidth)
                : Shape.of(weights.size(), hiddenWidth);
        for (Tensor state : initial) {
            if (!state.shape().equals(wanted)) {
                throw new IllegalArgumentException(
                        "%s: an initial state has shape %s; pass %s, with a row for each direction of each layer"
                                .formatted(name(), state.shape(), wanted));
            }
        }
    }

    private List<Tensor> unrollBatch(Tensor input, @Nullable Tensor lengths, List<Tensor> initial) {
        SequenceLengths padding = new SequenceLengths(name(), lengths, input.size(0), input.size(1));
        List<List<Tensor>> starts =
                initial.stream().map(state -> state.unbind(0)).toList();
        // With the steps outermost, each step's rows lie together.
        Tensor x = padding.zeroPadding(input.transpose(0, 1));
        List<Pass> passes = new ArrayList<>();
        for (int layer = 0; layer < options.layers; layer++) {
            if (layer > 0 && options.dropout > 0 && isTraining()) {
                x = x.dropout(options.dropout, generator);
            }
            List<Tensor> outputs = new ArrayList<>();
            for (int direction = 0; direction < directions; direction++) {
                int row = passes.size();
                List<Tensor> start = starts.stream().map(rows -> rows.get(row)).toList();
                passes.add(pass(x, weights.get(row), start, padding, direction == 1));
                outputs.add(passes.getLast().outputs);
            }
            x = directions == 1 ? outputs.getFirst() : Tensor.cat(outputs, -1);
        }
        List<Tensor> results = new ArrayList<>();
        results.add(padding.zeroPadding(x).transpose(0, 1));
        for (int i = 0; i < cell.states; i++) {
            int part = i;
            results.add(Tensor.stack(
                    passes.stream().map(pass -> pass.state.get(part)).toList(), 0));
        }
        return results;
    }

    private Pass pass(Tensor x, Weights own, List<Tensor> start, SequenceLengths padding, boolean reverse) {
        Tensor projected = project(x, own.input, own.inputBias);
        DType dtype = projected.nominalDtype();
        DType wide = dtype == DType.F64 ? dtype : DType.F32;
        List<Tensor> state = IntStream.range(0, cell.states)
                .mapToObj(i -> start.isEmpty() ? Tensor.zeros(wide, x.size(1), hiddenWidth) : cast(start.get(i), wide))
                .toList();
        // A bias of -0 changes no value.
        Tensor bias =
                own.hiddenBias != null ? own.hiddenBias : Tensor.full(-0.0, own.hidden.dtype(), own.hidden.size(0));
        List<Tensor> results = cell
                .unroll(
                        projected,
                        own.hidden,
                        bias,
                        state,
                        padding.lengths(),
                        reverse,
                        isFrozen(own.hidden) && !projected.requiresGrad())
                .stream()
                .map(result -> cast(result, dtype))
                .toList();
        return new Pass(results.getFirst(), results.subList(1, results.size()));
    }

    private boolean isFrozen(Tensor weight) {
        return !training || !weight.requiresGrad();
    }

    private Tensor project(Tensor x, Tensor weight, @Nullable Tensor bias) {
        return isFrozen(weight) ? Tensors.linearInPanels(x, weight, false, bias) : x.linear(weight, bias);
    }

    private static Tensor cast(Tensor x, DType dtype) {
        return x.dtype() == dtype ? x : x.to(dtype);
    }
}
