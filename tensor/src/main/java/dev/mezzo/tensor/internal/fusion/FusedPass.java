package dev.mezzo.tensor.internal.fusion;

import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.pointwise.Chain;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.reduce.Reduce;
import dev.mezzo.tensor.internal.handle.Elements;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;

/**
 * One pass over memory that works out deferred elements of one shape. Steps of another shape or layout are stored first,
 * by passes of their own, and are read like any other input.
 */
final class FusedPass implements AutoCloseable, Storage.Reader {
    /** A step that has been worked out this often, and may be wanted again, is stored. So no work grows quadratically. */
    private static final int MOST_RUNS = 3;

    /** A pass takes no more results once it has this many operands, which the CPU must prefetch side by side. */
    private static final int MOST_STREAMS = 16;

    private static final class Visit {
        final Deferred step;
        final Chain.Value value;
        final boolean overused;
        int uses;
        boolean feedsNewStep;
        boolean stored;

        Visit(Deferred step, Chain.Value value, boolean overused) {
            this.step = step;
            this.value = value;
            this.overused = overused;
        }
    }

    private record Input(Elements elements, Chain.Value value) {}

    private record Output(Deferred step, Elements elements, Chain.Value value) {}

    private final Shape shape;
    private final Chain chain = new Chain();
    private final Map<Deferred, Visit> visits = new LinkedHashMap<>();
    private final List<Input> inputs = new ArrayList<>();
    private final List<Output> outputs = new ArrayList<>();

    /** The storage that this has a count on. */
    private final List<Storage> held = new ArrayList<>();

    private final CompletableFuture<Boolean> ended = new CompletableFuture<>();

    private final Reference<Storage.Reader> link = new WeakReference<>(this);

    private FusedPass(Shape shape) {
        this.shape = shape;
    }

    /** The program sees only results being read, so it is free to write to what they were computed from. */
    @Override
    public void beforeWrite() {
        ended.join();
    }

    /** Makes sure that each storage has its bytes, in as few passes as their shapes allow. The caller holds them. */
    static void store(List<Storage> wanted) {
        for (int i = 0; i < wanted.size(); i++) {
            Deferred first = Deferred.of(wanted.get(i));
            if (first != null) {
                try (FusedPass pass = new FusedPass(first.result.layout().shape())) {
                    pass.storeThoseThatFit(wanted.subList(i, Math.min(wanted.size(), i + MOST_STREAMS)));
                }
            }
        }
    }

    private void storeThoseThatFit(List<Storage> wanted) {
        Elements[] lone;
        synchronized (Storage.LOCK) {
            for (Storage storage : wanted) {
                Deferred step = Deferred.of(storage);
                boolean hasRoom = visits.size() < Deferred.MOST_STEPS && inputs.size() + outputs.size() < MOST_STREAMS;
                if (step != null && hasRoom && step.result.layout().shape().equals(shape)) {
                    keep(visit(step));
                }
            }
            keepOverusedSteps();
            lone = visits.size() == 1 ? outputs.getFirst().step.inputs.clone() : null;
        }
        if (lone != null) {
            storeLoneStep(outputs.getFirst(), lone);
        } else if (!outputs.isEmpty()) {
            run(new ArrayList<>(), new ArrayList<>());
        }
    }

    /** The step's own kernel has shortcuts that a chain lacks. */
    private void storeLoneStep(Output output, Elements[] arguments) {
        Storage filled = allocate(output);
        output.step.computation.run(output.elements.in(filled).operand(shape), arguments);
        output.step.finish(output.elements.storage(), filled);
    }

    private Storage allocate(Output output) {
        held.add(output.elements.storage().allocateLike());
        return held.getLast();
    }

    /** Runs a computation into stored elements, together with the deferred steps that lead to it. */
    static void write(Operand out, Computation computation, Elements[] arguments) {
        try (FusedPass pass = new FusedPass(out.shape())) {
            Chain.Value value;
            synchronized (Storage.LOCK) {
                value = computation.addTo(pass.chain, out.stored(), pass.valuesOf(arguments, true));
                pass.keepOverusedSteps();
            }
            pass.run(new ArrayList<>(List.of(value)), new ArrayList<>(List.of(out)));
        }
    }

    /** As {@link Reduce#fold}, for elements that need never be stored. Returns false if they had better be. */
    static boolean fold(Formula formula, Elements terms, long length, long inner, Operand out) {
        try (FusedPass pass = new FusedPass(terms.layout().shape())) {
            Chain.Value value;
            synchronized (Storage.LOCK) {
                value = pass.valuesOf(new Elements[] {terms}, true)[0];
                pass.keepOverusedSteps();
            }
            List<Operand> operands = pass.inputOperands();
            // A fold must keep to row-major order, where a pass that stores can choose one that suits the strides.
            if (!pass.outputs.isEmpty() || operands.stream().anyMatch(Operand::liesAcross)) {
                return false;
            }
            Reduce.fold(formula, pass.chain, operands, value, length, inner, out);
            return true;
        }
    }

    private Chain.Value[] valuesOf(Elements[] arguments, boolean forNewStep) {
        Chain.Value[] values = new Chain.Value[arguments.length];
        for (int i = 0; i < values.length; i++) {
            Deferred step = Deferred.giving(arguments[i], shape);
            if (step == null) {
                values[i] = input(arguments[i]);
            } else {
                Visit visit = visit(step);
                visit.uses++;
                visit.feedsNewStep |= forNewStep;
                values[i] = chain.cast(visit.value, arguments[i].dtype());
            }
        }
        return values;
    }

    private Visit visit(Deferred step) {
        Visit visit = visits.get(step);
        if (visit == null) {
            for (Elements input : step.inputs) {
                input.storage().addReader(link);
            }
            boolean overused = step.runs++ >= MOST_RUNS;
            visit = new Visit(
                    step,
                    step.computation.addTo(chain, step.result.stored(), valuesOf(step.inputs, !overused)),
                    overused);
            visits.put(step, visit);
        }
        return visit;
    }

    private Chain.Value input(Elements elements) {
        for (Input known : inputs) {
            if (known.elements.readsTheSameAs(elements)) {
                return known.value;
            }
        }
        held.add(elements.retained().storage());
        inputs.add(new Input(elements, chain.input(elements.dtype())));
        return inputs.getLast().value;
    }

    private void keepOverusedSteps() {
        for (Visit visit : visits.values()) {
            if (visit.overused
                    && (visit.feedsNewStep || visit.step.result.storage().holders() > visit.uses)) {
                keep(visit);
            }
        }
    }

    private void keep(Visit visit) {
        if (!visit.stored) {
            visit.stored = true;
            held.add(visit.step.result.retained().storage());
            outputs.add(new Output(visit.step, visit.step.result, visit.value));
        }
    }

    private List<Operand> inputOperands() {
        List<Operand> operands = new ArrayList<>(inputs.size());
        for (Input input : inputs) {
            operands.add(input.elements.operand(shape));
        }
        return operands;
    }

    /** Writes the outputs, and the given values to the given operands. */
    private void run(List<Chain.Value> values, List<Operand> targets) {
        List<Operand> operands = inputOperands();
        int firstFilled = held.size();
        for (Output output : outputs) {
            values.add(output.value);
            targets.add(output.elements.in(allocate(output)).operand(shape));
        }
        chain.run(operands, values, targets);
        for (int i = 0; i < outputs.size(); i++) {
            outputs.get(i).step.finish(outputs.get(i).elements.storage(), held.get(firstFilled + i));
        }
    }

    @Override
    public void close() {
        link.clear();
        ended.complete(true);
        held.forEach(Storage::release);
    }
}
