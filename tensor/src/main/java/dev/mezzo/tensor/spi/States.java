package dev.mezzo.tensor.spi;

import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Handle;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import org.jspecify.annotations.Nullable;

/** Works on the named tensors of a {@link Stateful}. */
public final class States {
    /**
     * Kept by entry, and not by optimizer, so that it passes through a user's class that wraps an optimizer's state.
     */
    private static final Map<Tensor, Tensor> PARAMETERS = Collections.synchronizedMap(new WeakHashMap<>());

    private States() {}

    /** Copies every tensor to the one of its name, or throws and copies none. */
    public static void copy(Map<String, Tensor> from, Map<String, Tensor> to) {
        List<String> missing = new ArrayList<>();
        List<String> misshapen = new ArrayList<>();
        List<Runnable> copies = new ArrayList<>();
        to.forEach((name, target) -> {
            Tensor given = from.get(name);
            if (given == null) {
                missing.add(name);
            } else if (!given.shape().equals(target.shape())) {
                misshapen.add("%s has shape %s, not %s".formatted(name, given.shape(), target.shape()));
            } else {
                Tensor source = given.detach();
                copies.add(() -> target.copyInPlace(source));
            }
        });
        List<String> extra =
                from.keySet().stream().filter(name -> !to.containsKey(name)).toList();
        if (!missing.isEmpty() || !extra.isEmpty() || !misshapen.isEmpty()) {
            throw new IllegalArgumentException("loadState: the state does not fit (%s); load one of the same structure"
                    .formatted(Mismatches.describe(missing, extra, misshapen)));
        }
        try (var _ = Autograd.off()) {
            copies.forEach(Runnable::run);
        }
    }

    /**
     * Marks an entry of a state, and with it all that share its name up to the last dot, as belonging to a parameter.
     */
    public static Tensor ofParameter(Tensor parameter, Tensor entry) {
        PARAMETERS.put(entry, parameter);
        return entry;
    }

    /** Returns the parameter that an entry was marked with, or null. */
    public static @Nullable Tensor parameterOf(Tensor entry) {
        return PARAMETERS.get(entry);
    }

    /** Returns a key that is equal for handles on the same elements, such as a parameter and its view in a state. */
    public static Object identity(Tensor tensor) {
        Handle handle = Handle.of(tensor);
        return List.of(handle.storage(), handle.layout().offset(), handle.shape());
    }
}
