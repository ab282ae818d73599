package dev.mezzo.tensor.internal;

import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.ops.Catalog;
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

    private final String name;

    /** Autocast may recast the arguments from this index on. */
    final int firstRecast;

    /** The promotion of this many leading arguments is the dtype of a floating result; 0 if the caller names it. */
    final int typedBy;

    /** A policy has no say over the arguments from this index on, which are read as their nominal dtypes. */
    final int firstExempt;

    private Definition(String name, int firstRecast, int typedBy, int firstExempt) {
        this.name = name;
        this.firstRecast = firstRecast;
        this.typedBy = typedBy;
        this.firstExempt = firstExempt;
    }

    private static Definition builtIn(String name, int firstRecast, int typedBy) {
        return register(new Definition(name, firstRecast, typedBy, ALL));
    }

    private static Definition register(Definition definition) {
        BUILT_IN.put(definition.name, definition);
        return definition;
    }

    /** Defines an operation whose result has the promoted dtype of all arguments. */
    public static Definition promoting(String name) {
        return builtIn(name, 0, ALL);
    }

    /** Defines an operation whose result has the promoted dtype of its first {@code count} arguments. */
    public static Definition typedByFirst(int count, String name) {
        return builtIn(name, 0, count);
    }

    /** As {@link #typedByFirst}, where autocast also leaves the other arguments as the program wrote them. */
    public static Definition recastingFirst(int count, String name) {
        return register(new Definition(name, 0, count, count));
    }

    /** Defines a view or a copy, which keeps both dtypes of its argument. */
    public static Definition view(String name) {
        return builtIn(name, ALL, 1);
    }

    /** Defines an explicit cast, which sets both dtypes. */
    public static Definition cast(String name) {
        return builtIn(name, ALL, 0);
    }

    /** Defines an operation that writes to its first argument. */
    public static Definition inPlace(String name) {
        return builtIn(name, 1, 1);
    }

    /** Defines plumbing of the runtime's own, which no user calls and no policy knows. */
    public static Definition unlisted(String name) {
        return new Definition(name, ALL, 0, ALL);
    }

    public static Definition custom(String name) {
        if (name.isBlank() || builtIns().containsKey(name)) {
            throw new IllegalArgumentException(
                    "Operation.named: '%s' is blank or a built-in operation's name; choose another".formatted(name));
        }
        return new Definition(name, 0, ALL, ALL);
    }

    public static SortedMap<String, Definition> builtIns() {
        Catalog.load();
        return Collections.unmodifiableSortedMap(BUILT_IN);
    }

    /** Tells whether a policy has any say over this operation. */
    public boolean isRecast() {
        return firstRecast != ALL;
    }

    public boolean isView() {
        return !isRecast() && typedBy == 1;
    }

    public boolean isInPlace() {
        return firstRecast == 1;
    }

    @Override
    public String name() {
        return name;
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
        return name;
    }
}
