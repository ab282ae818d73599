package dev.mezzo.amp;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A {@link Rule} for each operation, by the name of its {@code Tensor} method. Immutable. */
public final class Policy {
    private static final Policy STANDARD = new Policy(Map.of(), Rule.NEVER)
            .with(List.of("matmul", "linear", "attention"), Rule.ALWAYS)
            .with(
                    List.of(
                            "add",
                            "sub",
                            "mul",
                            "neg",
                            "abs",
                            "maximum",
                            "minimum",
                            "max",
                            "min",
                            "clamp",
                            "where",
                            "maskedFill",
                            "tril",
                            "triu",
                            "relu",
                            "gelu",
                            "geluTanh",
                            "silu",
                            "tanh",
                            "sigmoid",
                            "dropout",
                            "cat",
                            "stack",
                            "pad",
                            "indexSelect",
                            "embedding",
                            "gather",
                            "topk"),
                    Rule.FOLLOW);

    private final Map<String, Rule> rules;
    private final Rule otherwise;

    private Policy(Map<String, Rule> rules, Rule otherwise) {
        this.rules = Map.copyOf(rules);
        this.otherwise = otherwise;
    }

    /** Returns Mezzo's own policy: products are low, cheap operations follow, and the rest see what they always would. */
    public static Policy standard() {
        return STANDARD;
    }

    private Policy with(List<String> operations, Rule rule) {
        Map<String, Rule> changed = new HashMap<>(rules);
        operations.forEach(operation -> changed.put(operation, rule));
        return new Policy(changed, otherwise);
    }

    /** Returns the rule for an operation. */
    public Rule rule(String operation) {
        return rules.getOrDefault(operation, otherwise);
    }
}
