package dev.mezzo.tensor.internal.dispatch;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.MemoryOwner;
import dev.mezzo.tensor.Operation.Call;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.Leaf;
import dev.mezzo.tensor.internal.autograd.Step;
import dev.mezzo.tensor.internal.fusion.Pointwise;
import dev.mezzo.tensor.internal.handle.Context;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.HandleListener;
import dev.mezzo.tensor.internal.handle.Numbers;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.saved.LoweredCopies;
import dev.mezzo.tensor.spi.LayerCall;
import dev.mezzo.tensor.spi.Modes;
import dev.mezzo.tensor.spi.Observer;
import dev.mezzo.tensor.spi.OperationInfo.Kind;
import dev.mezzo.tensor.spi.Recaster;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The one path of every operation: choose each argument's dtype, run forward, record the gradient.
 *
 * <p>Forward works on private handles in a private scope. So its arguments stay allocated whatever other threads do,
 * and its temporaries are freed however it ends.
 */
final class Dispatcher {
    private final Context context;
    private final Definition operation;
    private final boolean composed;
    private final boolean outermost;
    private final Tensor[] given;
    private final Handle[] arguments;
    private final DType[] nominals;
    private boolean anyLowered;
    private boolean inIntegers;

    /** Those of this operation's own product, if it is one and is observed. */
    private long multiplyAdds;

    private Dispatcher(Context context, Definition operation, boolean composed, Tensor[] given) {
        this.context = context;
        this.operation = operation;
        this.composed = composed;
        this.outermost = !context.isInsideOperation();
        this.given = given;
        this.arguments = new Handle[given.length];
        this.nominals = new DType[given.length];
    }

    static List<Tensor> dispatch(
            Definition operation, boolean composed, Function<Call, List<Tensor>> forward, Tensor[] arguments) {
        Context context = Context.current();
        try (Scope scope = new Scope(context)) {
            HandleListener listener = context.get(HandleListener.CURRENT);
            Tensor[] given = listener == null || !context.get(Modes.RECORDING)
                    ? arguments
                    : Stream.of(arguments)
                            .map(argument -> listener.recordedAs(Handle.of(argument)))
                            .toArray(Tensor[]::new);
            return new Dispatcher(context, operation, composed, given).run(forward, scope);
        }
    }

    private List<Tensor> run(Function<Call, List<Tensor>> forward, Scope scope) {
        Observer counter = context.get(Observer.CURRENT);
        Observer observer = outermost ? counter : null;
        if (observer != null) {
            observer.begin(operation.name(), LayerCall.pathOf(context.get(LayerCall.CURRENT)), false);
        }
        long countBefore = context.multiplyAdds;
        boolean[] needed = readArguments();
        boolean recorded = composed && context.get(Modes.RECORDING);
        if (recorded && needed != null) {
            linkArguments(needed);
        }
        Invocation call = new Invocation(operation, arguments, composed ? null : needed, inIntegers);
        List<Tensor> computed;
        try (var _ = context.inside(operation.info(), recorded)) {
            if (observer != null && operation.info().kind() == Kind.IN_PLACE) {
                observer.beforeWrite(List.of(given));
            }
            computed = forward.apply(call);
        }
        Handle[] results = new Handle[computed.size()];
        for (int i = 0; i < results.length; i++) {
            results[i] = publish(Handle.of(computed.get(i)), needed == null && results.length == 1 ? scope : null);
        }
        if (outermost && !context.get(Pointwise.FUSING)) {
            Pointwise.store(results);
            if (needed != null) {
                Pointwise.store(call.saved);
            }
        }
        if (counter != null && results.length > 0) {
            multiplyAdds = MultiplyAdds.forward(operation.info(), given, results[0]);
            // A product that calls others is counted once.
            context.multiplyAdds = multiplyAdds > 0 ? countBefore + multiplyAdds : context.multiplyAdds;
        }
        if (!composed && needed != null) {
            record(call, computed, results, needed, scope);
        }
        if (observer != null) {
            observe(observer, call, forward, List.<Tensor>of(results), context.multiplyAdds - countBefore);
        }
        for (Handle result : results) {
            if (outermost && result.storage().owner() == MemoryOwner.MODEL) {
                result.markIdle();
            }
            scope.moveOut(result);
        }
        return List.<Tensor>of(results);
    }

    private void record(Invocation call, List<Tensor> computed, Handle[] results, boolean[] needed, Scope scope) {
        if (Arrays.stream(results).noneMatch(result -> result.dtype().isFloating())) {
            return;
        }
        Step step = new Step(context, operation.info(), given.length, call.rules());
        if (multiplyAdds > 0) {
            step.multiplyAdds = MultiplyAdds.backward(operation.info(), given, needed, multiplyAdds);
        }
        try {
            for (int i = 0; i < given.length; i++) {
                step.connect(i, Handle.of(given[i]), arguments[i].dtype());
            }
            for (Handle value : call.saved) {
                Step.Source source = sourceOf(value, call, computed, scope);
                if (value.scope == scope
                        && !source.isResult()
                        && source.index() >= 0
                        && Leaf.isResult(given[source.index()])) {
                    LoweredCopies.narrow(value);
                }
                step.save(context, value, value.scope == scope, !isUngoverned(value), source);
            }
            for (Handle result : results) {
                step.produce(result);
            }
        } finally {
            step.release();
        }
    }

    private Step.Source sourceOf(Handle value, Invocation call, List<Tensor> computed, Scope scope) {
        if (!value.dtype().isFloating()) {
            return Step.Source.NONE;
        }
        int argument = Math.max(
                Arrays.asList(arguments).indexOf(value), Arrays.asList(given).indexOf(value));
        if (argument >= 0 || call.copies.containsKey(value)) {
            return Step.Source.argument(call.copies.getOrDefault(value, argument));
        } else if (computed.contains(value)) {
            return new Step.Source(true, computed.indexOf(value));
        }
        boolean constant = operation.info().isBuiltIn() || (value.scope != scope && value.node == null);
        return constant ? Step.Source.NONE : Step.Source.UNKNOWN;
    }

    private boolean isUngoverned(Handle value) {
        for (int i = operation.governed; i < arguments.length; i++) {
            if (arguments[i].storage() == value.storage()) {
                return true;
            }
        }
        return false;
    }

    /** Makes the private handles, and returns which arguments need a gradient, or null if none does. */
    private boolean @Nullable [] readArguments() {
        boolean[] needed = null;
        Recaster recaster = outermost ? context.get(Recaster.CURRENT) : null;
        inIntegers = recaster != null && operation.hasIntegerForm && recaster.multipliesInIntegers(operation.info());
        for (int i = 0; i < given.length; i++) {
            Handle argument = Handle.of(given[i]);
            Handle own = argument.pin(
                    operation.name(), context, i == 0 && operation.info().kind() == Kind.IN_PLACE);
            DType readAs = own.dtype();
            nominals[i] = Objects.requireNonNullElse(argument.nominal, readAs);
            if (operation.mayRecast(i) && !argument.number && Types.isRecastable(readAs)) {
                // Without autocast every argument is read as its nominal dtype: the program runs as it was written.
                readAs = nominals[i];
                if (recaster != null && i < operation.governed) {
                    boolean losesNumber = own.dtype() != nominals[i] && Numbers.anyLostIn(own.dtype(), given);
                    Recaster.Recast recast = recaster.choose(operation.info(), own.dtype(), nominals[i], losesNumber);
                    readAs = recast.readAs();
                    nominals[i] = recast.nominal();
                }
            }
            anyLowered |= readAs != nominals[i];
            arguments[i] = readAs == own.dtype() ? own : own.readAs(operation.name(), readAs, context);
            if (argument.node != null && context.get(Modes.RECORDING)) {
                needed = needed == null ? new boolean[given.length] : needed;
                needed[i] = true;
            }
        }
        if (needed != null && operation.info().kind() == Kind.IN_PLACE) {
            throw new IllegalStateException(("%s: an operand requires a gradient, and in-place operations are not"
                            + " recorded; use the form without InPlace, or run it inside Autograd.off()")
                    .formatted(operation));
        }
        return needed;
    }

    /** Puts a composed operation's arguments into the graph, each behind its own cast, where all its uses are summed. */
    private void linkArguments(boolean[] needed) {
        for (int i = 0; i < given.length; i++) {
            if (needed[i]) {
                Step.recordCast(context, operation.info(), Handle.of(given[i]), arguments[i]);
            }
        }
    }

    /** Returns the caller's own handle on a result, which is a new one unless it can be taken from {@code spare}. */
    private Handle publish(Handle computed, @Nullable Scope spare) {

        Handle source = computed.isRecast() && outermost ? Pointwise.cast(computed, computed.dtype()) : computed;
        boolean reusable = spare != null && source.scope == spare && source.node == null;
        Handle result = reusable ? source : source.pin(operation.name(), context, false);
        result.nominal = null;
        result.number = false;
        if (composed) {
            result.link(computed.retainedNode(operation.name()), computed.result);
        }
        if (anyLowered && operation.typedBy > 0 && Types.isRecastable(result.dtype())) {
            DType nominal = Types.promoted(arguments, Math.min(operation.typedBy, given.length), i -> nominals[i]);
            result.nominal = Types.isRecastable(nominal) ? nominal : null;
        }
        return result;
    }

    private void observe(
            Observer observer,
            Invocation call,
            Function<Call, List<Tensor>> forward,
            List<Tensor> results,
            long counted) {
        List<DType> readAs = IntStream.range(0, arguments.length)
                .mapToObj(i -> i < call.integerFactors ? DType.I8 : arguments[i].dtype())
                .toList();
        Observer.Event event = new Observer.Event(
                operation.info(),
                LayerCall.pathOf(context.get(LayerCall.CURRENT)),
                false,
                List.of(given),
                readAs,
                results,
                counted,
                inputs -> unrounded(forward, inputs, results));
        try (var _ = context.inside(operation.info(), false)) {
            observer.observe(event);
        }
    }

    private List<Tensor> unrounded(Function<Call, List<Tensor>> forward, List<Tensor> inputs, List<Tensor> results) {
        if (operation.info().kind() == Kind.IN_PLACE) {
            return results;
        }
        Handle[] widened = inputs.stream()
                .map(Handle::of)
                .map(x -> x.readAs(operation.name(), Types.isRecastable(x.dtype()) ? DType.F32 : x.dtype()))
                .toArray(Handle[]::new);
        return operation.info().kind() == Kind.CAST
                ? List.<Tensor>of(widened)
                : forward.apply(new Invocation(operation, widened, null, false));
    }
}
