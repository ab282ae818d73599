package dev.mezzo.tensor.spi;

import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.ops.Catalog;
import java.util.SortedMap;

/**
 * What autocast, traces and autograd know of an operation.
 *
 * @param key what policies tell it by: its name, after {@link #OWN} if it is a user's
 * @param approximable whether its gradient changes as little as its saved values do, so that those may be rounded
 */
public record OperationInfo(String name, String key, Kind kind, boolean approximable) {
    /** Keeps users' operations apart from the built-in ones, including those of later releases. */
    public static final String OWN = "own:";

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

    /** Returns the built-in operations by name, sorted. */
    public static SortedMap<String, OperationInfo> builtIns() {
        return Catalog.builtIns();
    }

    public static OperationInfo of(Operation operation) {
        return ((Definition) operation).info();
    }

    public boolean isBuiltIn() {
        return name.equals(key);
    }

    /** Tells whether a policy has a say over it. */
    public boolean hasRule() {
        return kind == Kind.COMPUTING || kind == Kind.IN_PLACE;
    }

    @Override
    public String toString() {
        return name;
    }
}
