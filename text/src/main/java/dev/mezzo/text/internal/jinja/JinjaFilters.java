package dev.mezzo.text.internal.jinja;

import dev.mezzo.text.json.Field;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;

/** Jinja's filters, as in {@code x | trim}. */
final class JinjaFilters {
    private static final Pattern NUMBER = Pattern.compile("\\s*+[-+]?(\\d++\\.?\\d*+|\\.\\d++)([eE][-+]?\\d++)?\\s*+");

    private JinjaFilters() {}

    static Object apply(String name, Object value, CallArguments arguments) {
        RenderBudget budget = arguments.budget();
        // A loop may ask for a list's length at every turn.
        boolean counts = value instanceof List && (name.equals("length") || name.equals("count"));
        budget.spend(counts ? 1 : RenderBudget.STEP + Values.cost(value));
        return switch (name) {
            case "length", "count" -> Values.length(value);
            case "default", "d" ->
                value instanceof Values.Undefined || (arguments.flag(1, "boolean") && !Values.isTrue(value))
                        ? arguments.get(0, "default_value", TracedText.of(""))
                        : value;
            case "tojson" -> ValuePrinter.json(value, arguments);
            case "int", "float" -> toNumber(value, name.equals("int"), arguments);
            case "abs" -> Values.number(value) < 0 ? Operators.apply("-", 0L, value, budget) : value;
            case "round" -> round(value, arguments);
            case "items" -> value instanceof Values.Undefined ? List.of() : Values.items(Values.map(value));
            case "dictsort" -> {
                long part = arguments.optional(1, "by").equals(TracedText.of("value")) ? 1 : 0;
                UnaryOperator<Object> key = sortKey(part, arguments.flag(0, "case_sensitive"), budget);
                yield sorted(Values.items(Values.map(value)), key, arguments.flag(2, "reverse"), budget);
            }
            case "reverse" ->
                Values.slice(
                        value instanceof TracedText ? value : Values.elements(value, budget),
                        Values.NONE,
                        Values.NONE,
                        -1L,
                        budget);
            case "list",
                    "first",
                    "last",
                    "join",
                    "map",
                    "select",
                    "reject",
                    "selectattr",
                    "rejectattr",
                    "unique",
                    "sort",
                    "min",
                    "max",
                    "sum" ->
                // Jinja's map, select and reject take none for an empty list.
                ofElements(
                        name,
                        value instanceof Values.None && name.matches("map|select.*|reject.*")
                                ? new ArrayList<>()
                                : Values.elements(value, budget),
                        arguments);
            default -> ofText(name, ValuePrinter.str(value, budget), arguments);
        };
    }

    private static Object ofText(String name, TracedText text, CallArguments arguments) {
        RenderBudget budget = arguments.budget();
        return switch (name) {
            case "string", "safe" -> text;
            case "trim" -> Strings.strip(text, arguments.optional(0, "chars"), true, true, budget);
            case "upper" -> Strings.upper(text);
            case "lower" -> Strings.lower(text);
            case "capitalize" -> Strings.capitalize(text, _ -> false);
            case "title" -> Strings.capitalize(text, c -> Strings.isSpace(c) || "-({[<".indexOf(c) >= 0);
            case "replace" -> Strings.replace(text, arguments);
            case "indent" -> Strings.indent(text, arguments);
            case "format" -> Strings.percentFormat(text, arguments.positional(), budget);
            case "escape", "e" -> {
                TracedText.Builder escaped = new TracedText.Builder(budget);
                List<String> entities = List.of("&amp;", "&lt;", "&gt;", "&#39;", "&#34;");
                for (int i = 0; i < text.length(); i++) {
                    char c = text.toString().charAt(i);
                    int entity = "&<>'\"".indexOf(c);
                    escaped.add(entity < 0 ? String.valueOf(c) : entities.get(entity), text.origin(i));
                }
                yield escaped.build();
            }
            default -> throw new TemplateException("the filter " + Field.quote(name) + " is not supported");
        };
    }

    private static Object ofElements(String name, List<Object> elements, CallArguments arguments) {
        RenderBudget budget = arguments.budget();
        switch (name) {
            case "first", "last" -> {
                return Values.item(elements, name.equals("first") ? 0L : -1L, budget);
            }
            case "join" -> {
                elements.replaceAll(element -> lookUp(element, arguments.optional(1, "attribute"), budget));
                return Strings.join(
                        ValuePrinter.str(arguments.get(0, "d", TracedText.of("")), budget), elements, budget);
            }
            case "sum" -> {
                return elements.stream()
                        .map(element -> lookUp(element, arguments.optional(0, "attribute"), budget))
                        .reduce(arguments.get(1, "start", 0L), (a, b) -> Operators.apply("+", a, b, budget));
            }
            case "sort" -> {
                UnaryOperator<Object> key =
                        sortKey(arguments.optional(2, "attribute"), arguments.flag(1, "case_sensitive"), budget);
                return sorted(elements, key, arguments.flag(0, "reverse"), budget);
            }
            case "min", "max", "unique" -> {
                UnaryOperator<Object> key =
                        sortKey(arguments.optional(1, "attribute"), arguments.flag(0, "case_sensitive"), budget);
                if (!name.equals("unique")) {
                    return Values.item(sorted(elements, key, name.equals("max"), budget), 0L, budget);
                }
                Set<Object> seen = new HashSet<>();
                elements.removeIf(element -> !seen.add(Values.key(key.apply(element))));
            }
            case "map" -> elements.replaceAll(element -> map(element, arguments));
            case "select", "reject" ->
                elements.removeIf(element -> passes(element, arguments) == name.equals("reject"));
            case "selectattr", "rejectattr" ->
                elements.removeIf(element ->
                        passes(lookUp(element, arguments.get(0, "attr"), budget), arguments.after(1))
                                == name.equals("rejectattr"));
            default -> {}
        }
        return elements;
    }

    private static Object map(Object element, CallArguments arguments) {
        RenderBudget budget = arguments.budget();
        if (arguments.positional().isEmpty()) {
            Object found = lookUp(element, arguments.get(0, "attribute"), budget);
            return found instanceof Values.Undefined ? arguments.get(0, "default", found) : found;
        }
        budget.enter();
        Object mapped = apply(arguments.text(0, "filter").toString(), element, arguments.after(1));
        budget.leave();
        return mapped;
    }

    private static boolean passes(Object value, CallArguments test) {
        return test.positional().isEmpty()
                ? Values.isTrue(value)
                : Predicates.test(test.text(0, "test").toString(), value, test.after(1));
    }

    /** Follows a path such as "function.name". A path of none leads to the value itself. */
    private static Object lookUp(Object value, Object path, RenderBudget budget) {
        if (!(path instanceof TracedText text)) {
            return path instanceof Values.None ? value : Values.item(value, path, budget);
        }
        Object found = value;
        for (Object part : Strings.split(text, TracedText.of("."), -1, budget)) {
            found = Values.item(
                    found, part.toString().matches("\\d{1,9}") ? Long.valueOf(part.toString()) : part, budget);
        }
        return found;
    }

    private static UnaryOperator<Object> sortKey(Object path, boolean caseSensitive, RenderBudget budget) {
        return element -> {
            Object key = lookUp(element, path, budget);
            budget.spend(Values.cost(key));
            return !caseSensitive && key instanceof TracedText text ? Strings.lower(text) : key;
        };
    }

    private static List<Object> sorted(
            List<Object> elements, UnaryOperator<Object> key, boolean descending, RenderBudget budget) {
        Comparator<Object> order = (a, b) -> Values.compare(key.apply(a), key.apply(b), budget);
        elements.sort(descending ? Collections.reverseOrder(order) : order);
        return elements;
    }

    private static Object toNumber(Object value, boolean whole, CallArguments arguments) {
        if (whole && Values.isInteger(value)) {
            return Values.integer(value);
        }
        boolean parses =
                value instanceof TracedText && NUMBER.matcher(value.toString()).matches();
        if (!parses && !Values.isNumber(value)) {
            return arguments.get(0, "default", whole ? (Object) 0L : (Object) 0.0);
        }
        double number = parses ? Double.parseDouble(value.toString()) : Values.number(value);
        return whole ? (Object) (long) number : (Object) number;
    }

    private static Object round(Object value, CallArguments arguments) {
        if (Values.isInteger(value) || !Double.isFinite(Values.number(value))) {
            return value;
        }
        RoundingMode mode = switch (Values.text(arguments.get(1, "method", TracedText.of("common")))
                .toString()) {
            case "ceil" -> RoundingMode.CEILING;
            case "floor" -> RoundingMode.FLOOR;
            default -> RoundingMode.HALF_EVEN;
        };
        int places = Math.clamp(arguments.integer(0, "precision", 0), -20, 20);
        return new BigDecimal(Values.number(value)).setScale(places, mode).doubleValue();
    }
}
