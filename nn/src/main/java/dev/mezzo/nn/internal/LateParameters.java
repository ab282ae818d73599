package dev.mezzo.nn.internal;

import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.util.Collections;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.WeakHashMap;

/** Finds the parameters that a model has gained since an optimizer was made for it, and that no optimizer steps. */
public final class LateParameters {
    /** Every parameter that has been given to some optimizer. */
    private static final Set<Tensor> OPTIMIZED =
            Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

    /** The models, each with the parameters that it had. */
    private final IdentityHashMap<Layer, Set<Tensor>> known = new IdentityHashMap<>();

    private final Map<String, Tensor> late = new LinkedHashMap<>();
    private long changes = LayerNode.changes();

    public void add(List<Tensor> parameters) {
        OPTIMIZED.addAll(parameters);
        parameters.stream()
                .map(LayerNode::modelOf)
                .filter(Objects::nonNull)
                .forEach(model -> known.computeIfAbsent(model, _ -> new HashSet<>(model.parameters())));
    }

    /** Throws if one of them has a gradient. */
    public void requireNoneLearning() {
        if (changes != LayerNode.changes()) {
            changes = LayerNode.changes();
            late.clear();
            known.forEach((model, before) -> model.namedParameters().forEach((name, parameter) -> {
                if (!before.contains(parameter)) {
                    late.put(name, parameter);
                }
            }));
        }
        late.forEach((name, parameter) -> {
            if (!OPTIMIZED.contains(parameter) && parameter.grad() != null) {
                throw new IllegalStateException(
                        "step: the model gained the parameter '%s' after this optimizer was made, and no optimizer trains it; make the optimizer after adding adapters or replacing layers, or pass the new parameters to addGroup"
                                .formatted(name));
            }
        });
    }
}
