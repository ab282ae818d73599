package dev.mezzo.nn.internal;

import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.LayerCall;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A call of a layer, inside that of the {@code caller}. A layer goes by its first path in the model.
 *
 * @param entry the outermost layer that runs
 * @param named the innermost running layer that is in the model, of which any other counts as a part
 * @param inHook whether the code that runs is a hook's, and not the layer's own
 */
public record RunningLayer(
        Layer layer,
        LayerNode node,
        LayerNode entry,
        LayerNode root,
        LayerNode named,
        String path,
        boolean inHook,
        @Nullable RunningLayer caller)
        implements LayerCall {
    public static @Nullable RunningLayer current() {
        return (RunningLayer) LayerCall.CURRENT.get();
    }

    public static RunningLayer of(Layer layer, LayerNode node, @Nullable RunningLayer caller) {
        LayerNode root = caller == null ? node.model() : caller.root;
        String path = root.pathOf(node);
        if (caller == null || path != null) {
            return new RunningLayer(
                    layer,
                    node,
                    caller == null ? node : caller.entry,
                    root,
                    node,
                    Objects.requireNonNull(path),
                    false,
                    caller);
        }
        RunningLayer call = new RunningLayer(layer, node, caller.entry, root, caller.named, caller.path, false, caller);
        if (call.isUnregistered() && Autograd.isOn()) {
            call.requireNothingToLearn(caller);
        }
        return call;
    }

    public RunningLayer forHooks() {
        return new RunningLayer(layer, node, entry, root, named, path, true, caller);
    }

    /** Tells whether the code of a layer calls this one, and no running layer holds it. */
    public boolean isUnregistered() {
        return caller != null && !caller.inHook && !caller.holds(node);
    }

    private boolean holds(LayerNode inner) {
        return root.pathOf(inner) != null || node.pathOf(inner) != null || (caller != null && caller.holds(inner));
    }

    private void requireNothingToLearn(RunningLayer parent) {
        for (Tensor parameter : layer.parameters()) {
            LayerNode owner = LayerNode.ownerOf(parameter);
            if (parameter.requiresGrad() && (owner == null || !parent.holds(owner))) {
                throw new IllegalStateException(
                        "%s runs a %s that it has not registered, whose parameters would be neither trained nor saved; pass it to child(name, layer), or freeze it with requiresGrad(false)"
                                .formatted(parent.describe(), layer.getClass().getSimpleName()));
            }
        }
    }

    public String describe() {
        String type = layer.getClass().getSimpleName();
        return (type.isEmpty() ? "a layer" : type) + (path.isEmpty() ? "" : " '" + path + "'");
    }

    @Override
    public @Nullable Object model() {
        return entry.hasChildren() || entry.parent() != null ? root : null;
    }

    @Override
    public boolean modelHas(Predicate<String> pattern, @Nullable LayerCall origin) {
        return !accepted(pattern, origin).isEmpty();
    }

    @Override
    public boolean matches(Predicate<String> pattern, @Nullable LayerCall origin) {
        Set<LayerNode> accepted = accepted(pattern, origin);
        return accepted.contains(node) || accepted.contains(named);
    }

    /**
     * A policy that was written for a larger or a smaller part of the model than the one that runs still finds its
     * layers.
     */
    private Set<LayerNode> accepted(Predicate<String> pattern, @Nullable LayerCall origin) {
        Set<LayerNode> accepted = origin instanceof RunningLayer opener ? opener.node.accepted(pattern) : Set.of();
        accepted = accepted.isEmpty() ? root.accepted(pattern) : accepted;
        for (LayerNode around = entry; around != null && accepted.isEmpty(); around = around.parent()) {
            accepted = around.accepted(pattern);
        }
        return accepted;
    }
}
