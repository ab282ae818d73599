package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Mode;
import dev.mezzo.tensor.spi.Observer;
import dev.mezzo.tensor.spi.OperationInfo;
import dev.mezzo.tensor.spi.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A record of the operations that this thread runs, forward and backward, until it is closed. It changes no result,
 * holds no tensor, and can be read after closing. Traces nest.
 *
 * {@snippet :
 * try (var trace = Trace.withChecks()) {
 *     trainOneStep();
 *     System.out.println(trace.table());
 *     trace.culprit().ifPresent(System.out::println);
 * }
 * }
 */
public final class Trace implements AutoCloseable {
    private final boolean checked;
    private final @Nullable Observer outer = Observer.CURRENT.get();
    private final Mode.Change change;
    private final List<Entry> entries = new ArrayList<>();
    private final QuietLosses quietLosses = new QuietLosses();
    private Optional<Culprit> culprit = Optional.empty();

    /** One operation, or one step of a backward pass. */
    public sealed interface Entry permits TraceEntry {
        /** Returns the operation's name. */
        String operation();

        /** Returns the path of the layer that ran it; empty outside any child layer. */
        String layer();

        /** Tells whether this is a step of a backward pass. */
        boolean backward();

        /** Returns the rule; empty for views, explicit casts and backward steps, which no rule governs. */
        Optional<Rule> rule();

        /** Returns the dtypes of the tensor arguments; backward, of the gradients that came in. */
        List<DType> inputs();

        /** Returns the dtypes that the inputs were read as. Where the two differ, autocast made a cast. */
        List<DType> readAs();

        /** Returns the dtypes of the results; backward, of the gradients that went on. */
        List<DType> results();

        /** Returns the numeric checks; empty if the trace has none, and for a view going forward. */
        Optional<Checks> checks();
    }

    /** What an operation's floating results were like. Gradients are seen as they flow, times the loss scale. */
    public sealed interface Checks permits TraceChecks {
        /** Returns how many values there were. */
        long values();

        /** Returns the largest finite magnitude. A value that overflowed counts as what it is in f32. */
        double largest();

        /** Returns how many are infinite or NaN, for whatever reason. */
        long nonFinite();

        /** Returns how many are infinite or NaN, but finite when the operation runs in f32. */
        long overflowed();

        /** Returns how many are zero, but not when the operation runs in f32. */
        long flushed();

        /** Returns the L2 norm of what differs from the operation in f32 on the same inputs, over that of the f32 values. It leaves out what is not finite. */
        double relativeError();
    }

    /** An operation that went non-finite or lost its digits. Its {@code toString} is a sentence for users. */
    public sealed interface Culprit permits TraceCulprit {
        /** Returns the operation's name. */
        String operation();

        /** Returns the path of the layer that ran it; empty outside any child layer. */
        String layer();

        /** Tells whether it was the operation's gradient that went wrong. */
        boolean backward();

        /** Returns what happened and what to do, in words that may change between releases. */
        String finding();

        /** Returns the rule for the operation that avoids it, if there is one. */
        Optional<Rule> override();

        /** Returns the policy with the {@link #override}, or as it is if there is none. For a quiet loss, it applies in that layer only. */
        Policy applyTo(Policy policy);
    }

    private Trace(boolean checked) {
        this.checked = checked;
        this.change = Observer.CURRENT.set(new Recorder());
    }

    /** Starts recording operations, rules and dtypes. */
    public static Trace open() {
        return new Trace(false);
    }

    /** As {@link #open}, and inspects every result. Low-precision operations run again in f32, and so do the built-in ones that read their results. */
    public static Trace withChecks() {
        return new Trace(true);
    }

    /** Returns what has run so far, in order. */
    public List<Entry> entries() {
        return List.copyOf(entries);
    }

    /** Returns a row for each operation of each layer. Views, and operations without floating values, are left out. */
    public String table() {
        return TraceTable.format(entries, checked);
    }

    /** Returns a row for each layer, with its children summed up in it. It goes as deep into the model as fits a screen. */
    public String tableByLayer() {
        return tableByLayer(TraceTable.depthThatFits(entries));
    }

    /** As {@link #tableByLayer()}, with a row for each path of up to so many names. */
    public String tableByLayer(int depth) {
        if (depth < 1) {
            throw new IllegalArgumentException("Trace.tableByLayer: the depth is %d; pass 1 or more".formatted(depth));
        }
        return TraceTable.byLayer(entries, checked, depth);
    }

    /**
     * Returns the first operation that went non-finite. Infinities that a mask put in, or that were only passed on, do
     * not count.
     *
     * @throws IllegalStateException if this trace has no checks
     */
    public Optional<Culprit> culprit() {
        requireChecks("culprit");
        return culprit;
    }

    /**
     * Returns the operations that stayed finite and lost most of their digits, the worst first. Either their own error was far
     * above the dtype's usual, or a later operation magnified it, as {@code sin} does with a large angle.
     *
     * @throws IllegalStateException if this trace has no checks
     */
    public List<Culprit> quietLosses() {
        requireChecks("quietLosses");
        return quietLosses.worstFirst();
    }

    private void requireChecks(String method) {
        if (!checked) {
            throw new IllegalStateException(
                    "Trace.%s: this trace saw no values; open it with Trace.withChecks()".formatted(method));
        }
    }

    /** Stops recording. Closing again does nothing. */
    @Override
    public void close() {
        change.close();
    }

    private final class Recorder implements Observer {
        /** The arguments of the in-place operation under way, as they were before it. */
        private @Nullable ValueStatistics beforeWrite;

        @Override
        public void begin(String work, String layer, boolean backward) {
            if (outer != null) {
                outer.begin(work, layer, backward);
            }
        }

        @Override
        public void end() {
            if (outer != null) {
                outer.end();
            }
        }

        @Override
        public void beforeWrite(List<Tensor> arguments) {
            beforeWrite = checked ? ValueStatistics.of(arguments) : null;
            if (outer != null) {
                outer.beforeWrite(arguments);
            }
        }

        @Override
        public void observe(Event event) {
            // First, so that a profiler does not time the checks.
            if (outer != null) {
                outer.observe(event);
            }
            List<DType> inputs = new ArrayList<>();
            List<DType> readAs = new ArrayList<>();
            for (int i = 0; i < event.readAs().size(); i++) {
                if (!Tensors.isNumber(event.inputs().get(i))) {
                    inputs.add(event.inputs().get(i).dtype());
                    readAs.add(event.readAs().get(i));
                }
            }
            OperationInfo operation = event.operation();
            List<DType> results = event.results().stream().map(Tensor::dtype).toList();
            // A view computes nothing, but its gradient may be a sum.
            boolean computes = event.backward() || operation.kind() != OperationInfo.Kind.VIEW;
            entries.add(new TraceEntry(
                    operation,
                    event.layer(),
                    event.backward(),
                    event.backward() || !operation.hasRule()
                            ? Optional.empty()
                            : Optional.of(PolicyRecaster.current().rule(operation)),
                    List.copyOf(inputs),
                    List.copyOf(readAs),
                    results,
                    checked && computes ? Optional.of(check(event)) : Optional.empty()));
        }

        private Checks check(Event event) {
            boolean rounds =
                    !event.operation().hasRule() || Diagnosis.narrowDtype(event).isPresent();
            ValueStatistics results = ValueStatistics.of(event.results(), rounds ? event.unrounded() : event.results());
            if (culprit.isEmpty() && (results.hasNaN() || results.hasInfinity())) {
                ValueStatistics inputs =
                        beforeWrite != null && event.operation().kind() == OperationInfo.Kind.IN_PLACE
                                ? beforeWrite
                                : ValueStatistics.of(event.inputs());
                culprit = new Diagnosis(event, inputs, results, PolicyRecaster.current()).culprit();
            }
            quietLosses.note(event, results.checks(), PolicyRecaster.current());
            return results.checks();
        }
    }
}
