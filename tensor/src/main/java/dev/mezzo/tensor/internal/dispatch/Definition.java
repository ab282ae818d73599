package dev.mezzo.tensor.internal.dispatch;

import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.OperationInfo;
import dev.mezzo.tensor.spi.OperationInfo.Kind;
import java.util.Collections;
import java.util.List;
import java.util.NavigableMap;
import java.util.SortedMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Function;

/** What the dispatcher needs to know of an operation before it runs: its name, and how dtypes pass through it. */
public final class Definition implements Operation {
    private static final int ALL = Integer.MAX_VALUE;
    private static final NavigableMap<String, OperationInfo> BUILT_IN = new ConcurrentSkipListMap<>();

    private final OperationInfo info;

    /** The promotion of this many leading arguments is the dtype of a floating result; 0 if the caller names it. */
    final int typedBy;

    /**
     * A policy has a say over this many leading arguments. The others are read as their nominal dtypes, and saved
     * exactly.
     */
    final int governed;

    /** Whether this is a product that autocast can make in int8. */
    final boolean hasIntegerForm;

    private Definition(OperationInfo info, int typedBy, int governed) {
        this(info, typedBy, governed, false);
    }

    private Definition(OperationInfo info, int typedBy, int governed, boolean hasIntegerForm) {
        this.hasIntegerForm = hasIntegerForm;
        this.info = info;
        this.typedBy = typedBy;
        this.governed = governed;
    }

    private static Definition builtIn(String name, Kind kind, int typedBy, int governed) {
        return new Definition(new OperationInfo(name, name, kind, false), typedBy, governed).register();
    }

    private Definition register() {
        BUILT_IN.put(name(), info);
        return this;
    }

    /** Defines an operation whose result has the promoted dtype of all arguments. */
    public static Definition promoting(String name) {
        return typedByFirst(ALL, name);
    }

    /** Defines a matrix product, which is {@link #approximable} and has a form in int8. */
    public static Definition product(String name) {
        return new Definition(new OperationInfo(name, name, Kind.COMPUTING, true), ALL, ALL, true).register();
    }

    /** Defines an operation whose result has the promoted dtype of its first {@code count} arguments. */
    public static Definition typedByFirst(int count, String name) {
        return builtIn(name, Kind.COMPUTING, count, ALL);
    }

    /** As {@link #typedByFirst}, where autocast also leaves the other arguments as the program wrote them. */
    public static Definition recastingFirst(int count, String name) {
        return builtIn(name, Kind.COMPUTING, count, count);
    }

    public static Definition view(String name) {
        return builtIn(name, Kind.VIEW, 1, 0);
    }

    public static Definition cast(String name) {
        return builtIn(name, Kind.CAST, 0, 0);
    }

    public static Definition inPlace(String name) {
        return builtIn(name, Kind.IN_PLACE, 1, ALL);
    }

    /** Defines an operation of the runtime's own, which is no method of a tensor and which no policy knows. */
    public static Definition unlisted(String name, Kind kind) {
        return new Definition(new OperationInfo(name, name, kind, false), 0, 0);
    }

    /** Defines a user's operation. */
    public static Definition custom(String name) {
        if (name.isBlank()) {
            throw new IllegalArgumentException(
                    "Operation.named: the name '%s' is blank; choose another".formatted(name));
        }
        return new Definition(new OperationInfo(name, OperationInfo.OWN + name, Kind.COMPUTING, false), ALL, ALL);
    }

    /** Allows the saved values to be rounded. That is wrong for a gradient that divides by them, or subtracts them. */
    public Definition approximable() {
        return new Definition(new OperationInfo(name(), info.key(), info.kind(), true), typedBy, governed).register();
    }

    /** Returns the built-in operations whose classes have been initialised. */
    public static SortedMap<String, OperationInfo> registered() {
        return Collections.unmodifiableSortedMap(BUILT_IN);
    }

    public OperationInfo info() {
        return info;
    }

    /** Tells whether an argument may be read as another dtype than its own. */
    boolean mayRecast(int argument) {
        return info.kind() == Kind.COMPUTING || (info.kind() == Kind.IN_PLACE && argument > 0);
    }

    @Override
    public String name() {
        return info.name();
    }

    @Override
    public Tensor apply(Function<Call, Tensor> forward, Tensor... arguments) {
        return applyMany(call -> List.of(forward.apply(call)), arguments).getFirst();
    }

    @Override
    public List<Tensor> applyMany(Function<Call, List<Tensor>> forward, Tensor... arguments) {
        return Dispatcher.dispatch(this, false, forward, arguments);
    }

    /** As {@link #apply}, for a forward made of other operations, whose own gradients serve. */
    public Tensor compose(Function<Call, Tensor> forward, Tensor... arguments) {
        return Dispatcher.dispatch(this, true, call -> List.of(forward.apply(call)), arguments)
                .getFirst();
    }

    @Override
    public String toString() {
        return name();
    }
}
