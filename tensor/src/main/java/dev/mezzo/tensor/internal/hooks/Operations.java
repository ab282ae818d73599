package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.ops.Catalog;
import java.util.Set;

/** What a policy and a trace need to know of operations. */
public final class Operations {
    private Operations() {}

    /** Returns the names of all built-in operations, sorted. */
    public static Set<String> builtIn() {
        return Catalog.builtIns().keySet();
    }

    /** Tells whether an operation is a view or an explicit cast, over which a policy has no say. */
    public static boolean isNeverRecast(String operation) {
        return isView(operation) || kind(operation) == Definition.Kind.CAST;
    }

    /** Tells whether an operation is a view or a copy, and so computes nothing. */
    public static boolean isView(String operation) {
        return kind(operation) == Definition.Kind.VIEW;
    }

    public static boolean isInPlace(String operation) {
        return kind(operation) == Definition.Kind.IN_PLACE;
    }

    private static Definition.Kind kind(String operation) {
        Definition builtIn = Catalog.builtIns().get(operation);
        return builtIn == null ? Definition.Kind.COMPUTING : builtIn.kind();
    }

    /** Tells whether an argument stands for a Java number. */
    public static boolean isNumber(Tensor argument) {
        return Handle.of(argument).isNumber();
    }

    /** Returns the name that policies and traces tell an operation by, which sets a user's apart from a built-in one. */
    public static String label(Operation operation) {
        return ((Definition) operation).label();
    }

    /** Returns the label that a user's operation has if a built-in one shares its name. */
    public static String ownLabel(String name) {
        return name + Definition.OWN;
    }

    public static String nameOf(String label) {
        return Definition.nameOf(label);
    }

    /** Returns an object that is the same for a tensor and its views, and that keeps no memory from being freed. */
    public static Object memoryOf(Tensor tensor) {
        return Handle.of(tensor).storage();
    }
}
