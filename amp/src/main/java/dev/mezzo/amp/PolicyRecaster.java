package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.spi.LayerCall;
import dev.mezzo.tensor.spi.OperationInfo;
import dev.mezzo.tensor.spi.Recaster;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** What one autocast scope does to each argument of an operation. */
final class PolicyRecaster implements Recaster {
    private static final PolicyRecaster OUTSIDE =
            new PolicyRecaster(new AutocastSettings(DType.F32, Policy.standard()), null);

    final AutocastSettings settings;

    /** The outermost of the nested scopes that have this policy. */
    private final PolicyRecaster opener;

    /** The call of a layer in which that scope was opened. */
    private final @Nullable LayerCall origin;

    /** The policy's paths that no model so far has had. A recomputed block may run again on another thread. */
    private final Set<LayerPattern> unmatched = ConcurrentHashMap.newKeySet(0);

    private volatile @Nullable Object latestModel;

    PolicyRecaster(AutocastSettings settings, @Nullable PolicyRecaster outer) {
        this.settings = settings;
        this.opener = outer != null && outer.settings.policy().equals(settings.policy()) ? outer.opener : this;
        this.origin = opener == this ? LayerCall.CURRENT.get() : opener.origin;
        if (opener == this) {
            settings.policy().content.autocastPaths().forEach(unmatched::add);
        }
    }

    static PolicyRecaster current() {
        return Recaster.CURRENT.get() instanceof PolicyRecaster innermost ? innermost : OUTSIDE;
    }

    @Override
    public Recast choose(OperationInfo operation, DType given, DType nominal, boolean losesNumber) {
        if (!opener.unmatched.isEmpty()) {
            opener.noteModel(LayerCall.CURRENT.get());
        }
        return switch (rule(operation)) {
            case ALWAYS -> new Recast(settings.dtype() == DType.I8 ? nominal : settings.dtype(), nominal);
            case FOLLOW -> new Recast(losesNumber ? nominal : given, nominal);
            case NEVER -> new Recast(nominal, nominal);
            case FP32 -> new Recast(DType.F32, DType.F32);
        };
    }

    @Override
    public boolean multipliesInIntegers(OperationInfo product) {
        return settings.dtype() == DType.I8 && rule(product) == Rule.ALWAYS;
    }

    /** Tells whether autocast is on in the layer that is running. */
    boolean isOn() {
        return settings.dtype() != DType.F32 && !settings.policy().content.excepts(this::coversRunningLayer);
    }

    /** Returns the rule in the layer that is running. */
    Rule rule(OperationInfo operation) {
        return isOn() ? settings.policy().content.rule(operation.key(), this::coversRunningLayer) : Rule.NEVER;
    }

    private boolean coversRunningLayer(LayerPattern path) {
        LayerCall call = LayerCall.CURRENT.get();
        return call == null ? path.test("") : call.matches(path, origin);
    }

    private void noteModel(@Nullable LayerCall call) {
        Object model = call == null ? null : call.model();
        if (call != null && model != null && !model.equals(latestModel)) {
            latestModel = call.model();
            unmatched.removeIf(path -> call.modelHas(path, origin));
        }
    }

    /** Several models may share a scope, so a path is known to be wrong only at its end. */
    void requirePathsMatched() {
        if (latestModel != null) {
            latestModel = null;
            LayerPattern.requireNone(
                    unmatched.stream(), "layer of the models in this autocast scope", "those of Layers.all");
        }
    }
}
