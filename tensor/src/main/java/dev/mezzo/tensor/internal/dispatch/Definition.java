package dev.mezzo.tensor.internal.dispatch;

import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import java.util.Collections;
import java.util.List;
import java.util.NavigableMap;
import java.util.SortedMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Function;

/** What the dispatcher needs to know of an operation before it runs: its name, and how dtypes pass through it. */
public final class Definition implements Operation {
    private static final int ALL = Integer.MAX_VALUE;
    private static final NavigableMap<String, Definition> BUILT_IN = new ConcurrentSkipListMap<>();

    /** What an operation does with its arguments, which decides whether autocast may recast them. */
    public enum Kind {
        /** Computes new values. */
        COMPUTING,
        /** Writes to its first argument, whose dtype therefore stays. */
        IN_PLACE,
        /** A view or a copy, which keeps both dtypes of its argument. */
        VIEW,
        /** An explicit cast, which sets both dtypes. */
        CAST
    }

    /** Follows the name of a user's operation wherever that of a later built-in one would be mistaken for it. */
    public static final String OWN = " (your own)";

    private final String label;
    private final Kind kind;

    /** The promotion of this many leading arguments is the dtype of a floating result; 0 if the caller names it. */
    final int typedBy;

    /** A policy has a say over this many leading arguments. The others are read as their nominal dtypes. */
    final int governed;

    private Definition(String label, Kind kind, int typedBy, int governed) {
        this.label = label;
        this.kind = kind;
        this.typedBy = typedBy;
        this.governed = governed;
    }

    private static Definition builtIn(String name, Kind kind, int typedBy, int governed) {
        Definition definition = new Definition(name, kind, typedBy, governed);
        BUILT_IN.put(name, definition);
        return definition;
    }

    /** Defines an operation whose result has the promoted dtype of all arguments. */
    public static Definition promoting(String name) {
        return typedByFirst(ALL, name);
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

    /** Defines a cast of the runtime's own, which no user calls and no policy knows. */
    public static Definition unlistedCast(String name) {
        return new Definition(name, Kind.CAST, 0, 0);
    }

    /** Defines a user's operation. */
    public static Definition custom(String label) {
        return new Definition(label, Kind.COMPUTING, ALL, ALL);
    }

    /** Returns the built-in operations whose classes have been initialised. */
    public static SortedMap<String, Definition> registered() {
        return Collections.unmodifiableSortedMap(BUILT_IN);
    }

    public Kind kind() {
        return kind;
    }

    /** Tells whether an argument may be read as another dtype than its own. */
    boolean mayRecast(int argument) {
        return kind == Kind.COMPUTING || (kind == Kind.IN_PLACE && argument > 0);
    }

    @Override
    public String name() {
        return nameOf(label);
    }

    /** Returns the name that policies and traces tell this operation by. */
    public String label() {
        return label;
    }

    public static String nameOf(String label) {
        return label.endsWith(OWN) ? label.substring(0, label.length() - OWN.length()) : label;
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
