package dev.mezzo.text.internal.jinja;

import dev.mezzo.text.json.Field;
import java.util.List;
import java.util.Map;

/** Jinja's tests, as in {@code x is defined}. */
final class Predicates {
    private Predicates() {}

    static boolean test(String name, Object value, CallArguments arguments) {
        RenderBudget budget = arguments.budget();
        budget.spend(RenderBudget.STEP);
        return switch (name) {
            case "defined" -> !(value instanceof Values.Undefined);
            case "undefined" -> value instanceof Values.Undefined;
            case "none" -> value instanceof Values.None;
            case "boolean" -> value instanceof Boolean;
            case "true" -> value instanceof Boolean flag && flag;
            case "false" -> value instanceof Boolean flag && !flag;
            case "integer" -> value instanceof Long;
            case "float" -> value instanceof Double;
            case "number" -> Values.isNumber(value);
            case "string" -> value instanceof TracedText;
            case "mapping" -> value instanceof Map;
            case "callable" -> value instanceof TemplateFunction;
            case "iterable", "sequence" ->
                value instanceof List
                        || value instanceof Map
                        || value instanceof TracedText
                        || value instanceof Values.Undefined;
            case "odd" -> Values.integer(value) % 2 != 0;
            case "even" -> Values.integer(value) % 2 == 0;
            case "divisibleby" -> !Values.isTrue(Operators.apply("%", value, arguments.get(0, "num"), budget));
            case "sameas" -> Values.isSame(value, arguments.get(0, "other"));
            default -> Operators.compare(comparison(name), value, arguments.get(0, "other"), budget);
        };
    }

    private static String comparison(String name) {
        return switch (name) {
            case "eq", "equalto" -> "==";
            case "ne" -> "!=";
            case "lt", "lessthan" -> "<";
            case "le" -> "<=";
            case "gt", "greaterthan" -> ">";
            case "ge" -> ">=";
            case "in", "==", "!=", "<", "<=", ">", ">=" -> name;
            default -> throw new TemplateException("the test " + Field.quote(name) + " is not supported");
        };
    }
}
