package dev.mezzo.amp;

import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.internal.hooks.LayerPaths;
import dev.mezzo.tensor.internal.hooks.Operations;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Rule} for each operation, by the name of its {@code Tensor} method. An immutable value.
 *
 * {@snippet :
 * Policy policy = Policy.standard().with("attention", Rule.NEVER).exceptLayer("head");
 * }
 */
public final class Policy {
    private static final Policy STANDARD = new Policy(Presets.STANDARD, Rule.NEVER, Set.of());
    private static final Policy PYTORCH_CPU = new Policy(Presets.PYTORCH_CPU, Rule.FOLLOW, Set.of());
    private static final Policy PYTORCH_CUDA = new Policy(Presets.PYTORCH_CUDA, Rule.FOLLOW, Set.of());
    private static final Policy TVM_RELAX = new Policy(Presets.TVM_RELAX, Rule.NEVER, Set.of());

    /** Only the rules that differ from {@link #otherwise}, so that policies which act alike are equal. */
    private final Map<String, Rule> rules;

    private final Rule otherwise;
    private final Set<String> exceptedLayers;

    private Policy(Map<String, Rule> rules, Rule otherwise, Set<String> exceptedLayers) {
        this.rules = new HashMap<>(rules);
        this.rules.values().removeIf(otherwise::equals);
        this.otherwise = otherwise;
        this.exceptedLayers = Set.copyOf(exceptedLayers);
    }

    /** Returns Mezzo's own policy: products are low, cheap operations follow, and the rest see what they always would. */
    public static Policy standard() {
        return STANDARD;
    }

    /** Returns the lists of {@code torch.autocast("cpu")}. Unlisted operations follow. */
    public static Policy pytorchCpu() {
        return PYTORCH_CPU;
    }

    /** Returns the lists of {@code torch.autocast("cuda")}. Unlisted operations follow. */
    public static Policy pytorchCuda() {
        return PYTORCH_CUDA;
    }

    /** Returns the lists of TVM Relax's {@code ToMixedPrecision}. Unlisted operations are {@link Rule#NEVER}. */
    public static Policy tvmRelax() {
        return TVM_RELAX;
    }

    /**
     * Returns this policy with another rule for a built-in operation.
     *
     * @throws IllegalArgumentException if there is no such operation, or it is a view or a cast
     */
    public Policy with(String operation, Rule rule) {
        if (Operations.isNeverRecast(operation)) {
            throw new IllegalArgumentException(
                    ("Policy.with: '%s' is a view, a copy or an explicit cast, which autocast"
                                    + " never recasts; set the rule of the operation that makes its input")
                            .formatted(operation));
        }
        if (!Operations.builtIn().contains(operation)) {
            List<String> known = Operations.builtIn().stream()
                    .filter(name -> !Operations.isNeverRecast(name))
                    .toList();
            throw new IllegalArgumentException(
                    "Policy.with: there is no operation '%s'; pass your own as its Operation, or name one of %s"
                            .formatted(operation, known));
        }
        return withUnchecked(operation, rule);
    }

    /** Returns this policy with a rule for an operation of your own. */
    public Policy with(Operation operation, Rule rule) {
        return withUnchecked(Operations.label(operation), rule);
    }

    Policy withUnchecked(String operation, Rule rule) {
        Map<String, Rule> changed = new HashMap<>(rules);
        changed.put(operation, Objects.requireNonNull(rule, "Policy.with: the rule is null"));
        return new Policy(changed, otherwise, exceptedLayers);
    }

    /**
     * Returns this policy with autocast off inside a layer and its children, which keeps an f32 layer in f32.
     *
     * @param path the layer as a {@link Trace} and its parameters' names spell it, such as "blocks.0.qkv"
     */
    public Policy exceptLayer(String path) {
        if (List.of(path.split("\\.", -1)).contains("")) {
            throw new IllegalArgumentException(
                    "Policy.exceptLayer: '%s' is no layer's path; pass one such as blocks.0.qkv, or use Autocast.off()"
                            .formatted(path));
        }
        Set<String> layers = new HashSet<>(exceptedLayers);
        layers.add(path);
        return new Policy(rules, otherwise, layers);
    }

    /** Returns the rule for an operation, outside the excepted layers. Any name that has none gets the default. */
    public Rule rule(String operation) {
        return rules.getOrDefault(Operations.ownLabel(operation), ruleOfLabel(operation));
    }

    Rule ruleOfLabel(String label) {
        return rules.getOrDefault(label, otherwise);
    }

    boolean excepts(String layer) {
        for (String excepted : exceptedLayers) {
            String path = LayerPaths.spelled(excepted);
            if (path.isEmpty()
                    || (layer.startsWith(path)
                            && (layer.length() == path.length() || layer.charAt(path.length()) == '.'))) {
                return true;
            }
        }
        return false;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Policy that
                && rules.equals(that.rules)
                && otherwise == that.otherwise
                && exceptedLayers.equals(that.exceptedLayers);
    }

    @Override
    public int hashCode() {
        return Objects.hash(rules, otherwise, exceptedLayers);
    }

    @Override
    public String toString() {
        return "Policy[%s, otherwise %s, except layers %s]"
                .formatted(new TreeMap<>(rules), otherwise, new TreeSet<>(exceptedLayers));
    }
}
