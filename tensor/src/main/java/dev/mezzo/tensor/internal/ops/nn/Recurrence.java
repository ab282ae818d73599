package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.nn.RecurrentKernel;
import dev.mezzo.kernels.internal.pointwise.Elementwise;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.reduce.RowFolds;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Derivative;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.dispatch.Invocation;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import dev.mezzo.tensor.internal.ops.layout.Dims;
import dev.mezzo.tensor.internal.ops.reduce.Linears;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One direction of an LSTM or a GRU over whole sequences, as one operation. So the weight is packed once, and its
 * gradient is one product. The hidden state's products run in the dtype of the inputs' shares of the gates.
 */
public final class Recurrence {
    private static final Definition RECURRENCE = Definition.unlisted("recurrence", OperationInfo.Kind.COMPUTING);

    /** The arguments before the initial state: the inputs' shares of the gates, the weight and the bias. */
    private static final int FIRST_STATE = 3;

    private final boolean lstm;
    private final long[] lengths;
    private final boolean reverse;

    /** There is one length for each sequence. */
    public Recurrence(boolean lstm, long[] lengths, boolean reverse) {
        this.lstm = lstm;
        this.lengths = lengths.clone();
        this.reverse = reverse;
    }

    /**
     * Takes the inputs' shares as [steps, batch, gates * width], and states in f32 or f64, the hidden one first. Returns
     * the outputs and then the last state. A weight that is {@code frozen} stays packed.
     */
    public List<Tensor> apply(Tensor inputs, Tensor weight, Tensor bias, List<Tensor> start, boolean frozen) {
        List<Tensor> arguments =
                Stream.concat(Stream.of(inputs, weight, bias), start.stream()).toList();
        if (!Types.isRecastable(inputs.dtype()) || !Types.isRecastable(weight.dtype()) || inputs.numel() == 0) {
            return composed(arguments);
        }
        RowFolds.length("recurrence", weight.size(0));
        if (frozen) {
            Linears.pack(weight, false);
        }
        DType precision = inputs.dtype();
        return RECURRENCE.applyMany(call -> forward(call, precision), arguments.toArray(Tensor[]::new));
    }

    private long time(long step, long steps) {
        return reverse ? steps - 1 - step : step;
    }

    private List<Tensor> forward(Call call, DType precision) {
        List<Tensor> given = IntStream.range(0, FIRST_STATE + (lstm ? 2 : 1))
                .mapToObj(call::argument)
                .toList();
        Handle inputs = Handle.of(given.get(0));
        Handle weight = Handle.of(given.get(1)).readAs("recurrence", precision);
        Handle bias = Handle.of(given.get(2)).readAs("recurrence", precision);
        List<Handle> state = given.stream()
                .skip(FIRST_STATE)
                .map(part -> Handle.of(part).copy(DType.F32))
                .toList();
        Shape shape = Dims.withLast(Dims.withoutLast(inputs.shape()), weight.size(1));
        Handle outputs = Handle.empty(DType.F32, shape);
        History history = IntStream.range(0, given.size()).noneMatch(call::needsGradient)
                ? null
                : new History(
                        Handle.empty(precision, inputs.shape()),
                        Handle.empty(precision, shape),
                        Handle.empty(DType.F32, shape),
                        Handle.empty(precision, lstm ? Shape.of(0) : shape));
        RecurrentKernel kernel = new RecurrentKernel(lstm, (int) weight.size(1), lengths);
        try (var product = new RepeatedProduct(weight, bias, shape.size(1))) {
            for (long step = 0; step < shape.size(0); step++) {
                long time = time(step, shape.size(0));
                try (var _ = Scope.open()) {
                    Handle hidden = history == null
                            ? Handle.empty(precision, state.getFirst().shape())
                            : Handle.of(history.hiddens.select(0, time));
                    Copy.cast(state.getFirst().operand(), hidden.operand());
                    Handle shares = product.of(hidden);
                    kernel.forward(
                            time,
                            inputs.operand(),
                            shares.operand(),
                            state.getFirst().operand(),
                            state.getLast().operand(),
                            outputs.operand(),
                            history == null ? null : history.operands());
                }
            }
        }
        if (history != null) {
            // The gates differ from the inputs' shares by what a second derivative takes for a constant.
            Invocation.holding(call, 0, history.gates);
            List<Tensor> others = given.subList(1, given.size());
            call.gradients(
                    dy -> Autograd.isOn()
                            ? recordedGradients(history, others, dy)
                            : gradients(kernel, history, Handle.of(others.getFirst()), dy),
                    Stream.concat(
                                    Stream.of(history.gates, history.hiddens, history.carried, history.fresh),
                                    others.stream())
                            .toArray(Tensor[]::new));
        }
        return Stream.<Tensor>concat(Stream.of(outputs), state.stream()).toList();
    }

    /** What {@link RecurrentKernel.Saved} has, and the hidden state before each step, as its product read it. */
    private record History(Handle gates, Handle hiddens, Handle carried, Handle fresh) {
        RecurrentKernel.Saved operands() {
            return new RecurrentKernel.Saved(gates.operand(), carried.operand(), fresh.operand());
        }
    }

    private List<@Nullable Tensor> gradients(
            RecurrentKernel kernel, History history, Handle weight, List<Tensor> ofResults) {
        DType precision = history.gates.dtype();
        Handle ofInputs = Handle.empty(precision, history.gates.shape());
        Handle ofShares = lstm ? ofInputs : Handle.empty(precision, ofInputs.shape());
        List<Handle> ofState = ofResults.stream()
                .skip(1)
                .map(part -> Handle.of(part).copy(DType.F32))
                .toList();
        Operand ofOutputs = Handle.of(ofResults.getFirst()).operand();
        Handle across = Handle.of(weight.transpose(0, 1)).readAs("recurrence", precision);
        try (var product = new RepeatedProduct(across, null, ofInputs.size(1))) {
            for (long step = ofInputs.size(0) - 1; step >= 0; step--) {
                long time = time(step, ofInputs.size(0));
                try (var _ = Scope.open()) {
                    Operand ofHidden = ofState.getFirst().operand();
                    kernel.backward(
                            time,
                            history.operands(),
                            ofOutputs,
                            ofHidden,
                            ofState.getLast().operand(),
                            ofInputs.operand(),
                            ofShares.operand());
                    Handle through = product.of(Handle.of(ofShares.select(0, time)));
                    Elementwise.apply(Formula.ADD, DType.F32, ofHidden, ofHidden, through.operand());
                }
            }
        }
        Tensor rows = ofShares.flatten(0, 1);
        List<@Nullable Tensor> gradients = new ArrayList<>(
                List.of(ofInputs, rows.transpose(0, 1).matmul(history.hiddens.flatten(0, 1)), ofShares));
        gradients.addAll(ofState);
        return gradients;
    }

    private List<@Nullable Tensor> recordedGradients(History history, List<Tensor> others, List<Tensor> ofResults) {
        Tensor hiddenShares = Casting.widened(history.hiddens)
                .linear(others.get(0), others.get(1))
                .detach();
        long width = history.hiddens.size(-1);
        Tensor added =
                lstm ? hiddenShares : hiddenShares.slice(-1, 0, 2 * width).pad(0, width);
        Tensor[] arguments = Stream.concat(Stream.of(history.gates.sub(added)), others.stream())
                .toArray(Tensor[]::new);
        return new ArrayList<>(Derivative.through(given -> joined(composed(given)), joined(ofResults), arguments));
    }

    private static Tensor joined(List<Tensor> parts) {
        return Tensor.cat(parts.stream().map(Tensor::flatten).toList(), 0);
    }

    private List<Tensor> composed(List<Tensor> arguments) {
        // The gradient of unbind is one stack, where that of each slice would be as large as the whole.
        List<Tensor> inputs = arguments.getFirst().unbind(0);
        Tensor ends = Tensor.of(lengths).unsqueeze(1);
        List<Tensor> state = arguments.subList(FIRST_STATE, arguments.size());
        List<Tensor> outputs = new ArrayList<>();
        for (int step = 0; step < inputs.size(); step++) {
            long time = time(step, inputs.size());
            List<Tensor> before = state;
            try (Scope scope = Scope.open()) {
                List<Tensor> after = step(
                        inputs.get((int) time), before.getFirst().linear(arguments.get(1), arguments.get(2)), before);
                state = scope.passAll(IntStream.range(0, after.size())
                        .mapToObj(i -> Tensor.where(ends.gt(time), after.get(i), before.get(i)))
                        .toList());
            }
            outputs.add(state.getFirst());
        }
        return Stream.concat(Stream.of(Tensor.stack(reverse ? outputs.reversed() : outputs, 0)), state.stream())
                .toList();
    }

    private List<Tensor> step(Tensor ofInput, Tensor ofHidden, List<Tensor> state) {
        if (lstm) {
            List<Tensor> gates = ofInput.add(ofHidden).chunk(4, -1);
            Tensor written = gates.get(0).sigmoid().mul(gates.get(2).tanh());
            Tensor cell = gates.get(1).sigmoid().mul(state.get(1)).add(written);
            return List.of(gates.get(3).sigmoid().mul(cell.tanh()), cell);
        }
        List<Tensor> x = ofInput.chunk(3, -1);
        List<Tensor> h = ofHidden.chunk(3, -1);
        Tensor reset = x.get(0).add(h.get(0)).sigmoid();
        Tensor update = x.get(1).add(h.get(1)).sigmoid();
        Tensor fresh = x.get(2).add(reset.mul(h.get(2))).tanh();
        return List.of(fresh.add(update.mul(state.getFirst().sub(fresh))));
    }
}
