package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.ScaledFormat;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * All that a policy says. Operations go by their {@linkplain OperationInfo#key keys}.
 *
 * @param rules only those that differ from {@code otherwise}, so that policies which act alike are equal
 * @param weights with an empty format where they stay wide
 */
record PolicyContent(
        Map<String, Rule> rules,
        Rule otherwise,
        Map<String, ByLayer<Rule>> rulesByLayer,
        Set<LayerPattern> excepted,
        ByLayer<Optional<ScaledFormat>> weights,
        Optional<DType> precision,
        boolean calibrated) {
    PolicyContent {
        Map<String, Rule> differing = new HashMap<>(rules);
        differing.values().removeIf(otherwise::equals);
        rules = differing;
    }

    static PolicyContent of(Map<String, Rule> rules, Rule otherwise) {
        return new PolicyContent(rules, otherwise, Map.of(), Set.of(), ByLayer.none(), Optional.empty(), false);
    }

    PolicyContent with(String key, Rule rule) {
        return new PolicyContent(
                put(rules, key, rule), otherwise, rulesByLayer, excepted, weights, precision, calibrated);
    }

    PolicyContent with(String key, Rule rule, LayerPattern path) {
        ByLayer<Rule> changed = rulesByLayer.getOrDefault(key, ByLayer.none()).with(path, rule);
        return new PolicyContent(
                rules, otherwise, put(rulesByLayer, key, changed), excepted, weights, precision, calibrated);
    }

    private static <T> Map<String, T> put(Map<String, T> map, String key, T value) {
        Map<String, T> changed = new HashMap<>(map);
        changed.put(key, value);
        return changed;
    }

    PolicyContent except(LayerPattern path) {
        Set<LayerPattern> changed = new HashSet<>(excepted);
        changed.add(path);
        return new PolicyContent(rules, otherwise, rulesByLayer, changed, weights, precision, calibrated);
    }

    PolicyContent withWeights(Optional<ScaledFormat> format, LayerPattern path) {
        return new PolicyContent(
                rules, otherwise, rulesByLayer, excepted, weights.with(path, format), precision, calibrated);
    }

    PolicyContent withPrecision(DType dtype) {
        return new PolicyContent(rules, otherwise, rulesByLayer, excepted, weights, Optional.of(dtype), calibrated);
    }

    PolicyContent withCalibration() {
        return new PolicyContent(rules, otherwise, rulesByLayer, excepted, weights, precision, true);
    }

    Rule rule(String key) {
        return rules.getOrDefault(key, otherwise);
    }

    /** Returns the rule in the layer that {@code covers} tells paths by. The caller asks {@link #excepts} first. */
    Rule rule(String key, Predicate<LayerPattern> covers) {
        ByLayer<Rule> byLayer = rulesByLayer.get(key);
        return byLayer == null ? rule(key) : byLayer.find(covers, rule(key));
    }

    boolean excepts(Predicate<LayerPattern> covers) {
        for (LayerPattern path : excepted) {
            if (covers.test(path)) {
                return true;
            }
        }
        return false;
    }

    Stream<LayerPattern> autocastPaths() {
        return Stream.concat(excepted.stream(), rulesByLayer.values().stream().flatMap(ByLayer::paths));
    }
}
