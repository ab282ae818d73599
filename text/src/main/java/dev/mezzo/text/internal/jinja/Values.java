package dev.mezzo.text.internal.jinja;

import dev.mezzo.text.json.Field;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * Python's rules for a template's values. A value is a {@link TracedText}, Long, Double, Boolean, List, Map, {@link
 * TemplateFunction}, or one of the types here. Nothing is found by reflection, so there is no way to any other object.
 */
final class Values {
    static final Object NONE = None.NONE;

    enum None {
        NONE
    }

    record Undefined(String name) {}

    /** The one value that can be changed. */
    record Namespace(Map<String, Object> fields) {}

    record Loop(List<?> items, int index) {}

    private Values() {}

    static boolean isTrue(Object value) {
        return switch (value) {
            case Boolean flag -> flag;
            case Number number -> number.doubleValue() != 0;
            case TracedText text -> text.length() > 0;
            case List<?> list -> !list.isEmpty();
            case Map<?, ?> map -> !map.isEmpty();
            case None _, Undefined _ -> false;
            default -> true;
        };
    }

    static boolean isInteger(Object value) {
        return value instanceof Long || value instanceof Boolean;
    }

    static boolean isNumber(Object value) {
        return value instanceof Double || isInteger(value);
    }

    static long integer(Object value) {
        return switch (value) {
            case Long number -> number;
            case Boolean flag -> flag ? 1 : 0;
            default -> throw mismatch(value, "a whole number");
        };
    }

    static double number(Object value) {
        if (!isNumber(value)) {
            throw mismatch(value, "a number");
        }
        return value instanceof Double number ? number : (double) integer(value);
    }

    static TracedText text(Object value) {
        if (value instanceof TracedText text) {
            return text;
        }
        throw mismatch(value, "a string");
    }

    static Map<?, ?> map(Object value) {
        if (value instanceof Map<?, ?> map) {
            return map;
        }
        throw mismatch(value, "a mapping");
    }

    /** Hashing a list could take time without bound. */
    static Object key(Object value) {
        if (value instanceof TracedText || value instanceof None || value instanceof Undefined || isNumber(value)) {
            return value;
        }
        throw mismatch(value, "a string or a number");
    }

    /** Returns a new list of what a loop over a value meets. */
    static List<Object> elements(Object value, RenderBudget budget) {
        budget.spend(RenderBudget.STEP * length(value));
        return switch (value) {
            case List<?> list -> new ArrayList<>(list);
            case Map<?, ?> map -> new ArrayList<>(map.keySet());
            case TracedText text -> Strings.characters(text);
            default -> new ArrayList<>();
        };
    }

    static List<Object> items(Map<?, ?> map) {
        List<Object> items = new ArrayList<>();
        map.forEach((key, value) -> items.add(List.of(key, value)));
        return items;
    }

    static long length(Object value) {
        return switch (value) {
            case List<?> list -> list.size();
            case Map<?, ?> map -> map.size();
            case TracedText text -> text.toString().codePointCount(0, text.length());
            case Undefined _ -> 0;
            default -> throw mismatch(value, "a list, a mapping or a string");
        };
    }

    /** What it costs to read a value once, without the values in it. */
    static long cost(Object value) {
        return switch (value) {
            case TracedText text -> text.length();
            case List<?> _, Map<?, ?> _ -> RenderBudget.STEP * length(value);
            default -> 0;
        };
    }

    static boolean equal(Object left, Object right, RenderBudget budget) {
        budget.enter();
        boolean equal = switch (left) {
            case List<?> a -> right instanceof List<?> b && a.size() == b.size() && mismatchIndex(a, b, budget) < 0;
            case Map<?, ?> a -> right instanceof Map<?, ?> b && a.size() == b.size() && hasAll(b, a, budget);
            case TracedText a -> {
                budget.spend(right instanceof TracedText b && a.length() == b.length() ? a.length() : 0);
                yield a.equals(right);
            }
            case Undefined _ -> right instanceof Undefined;
            default -> (isNumber(left) && isNumber(right)) ? compare(left, right, budget) == 0 : isSame(left, right);
        };
        budget.leave();
        return equal;
    }

    @SuppressWarnings("ReferenceEquality") // This is Python's "is".
    static boolean isSame(Object left, Object right) {
        return isInteger(left) ? left.equals(right) : left == right;
    }

    private static boolean hasAll(Map<?, ?> map, Map<?, ?> entries, RenderBudget budget) {
        for (Map.Entry<?, ?> entry : entries.entrySet()) {
            budget.spend(cost(entry.getKey()));
            Object value = map.get(entry.getKey());
            if (value == null || !equal(value, entry.getValue(), budget)) {
                return false;
            }
        }
        return true;
    }

    private static int mismatchIndex(List<?> left, List<?> right, RenderBudget budget) {
        for (int i = 0; i < Math.min(left.size(), right.size()); i++) {
            if (!equal(left.get(i), right.get(i), budget)) {
                return i;
            }
        }
        return -1;
    }

    static int compare(Object left, Object right, RenderBudget budget) {
        budget.spend(1 + cost(left));
        if (left instanceof TracedText) {
            return left.toString().compareTo(text(right).toString());
        }
        if (left instanceof List<?> a && right instanceof List<?> b) {
            int at = mismatchIndex(a, b, budget);
            budget.enter();
            int order = at < 0 ? Integer.compare(a.size(), b.size()) : compare(a.get(at), b.get(at), budget);
            budget.leave();
            return order;
        }
        // Adding zero makes the two zeros one.
        return isInteger(left) && isInteger(right)
                ? Long.compare(integer(left), integer(right))
                : Double.compare(number(left) + 0.0, number(right) + 0.0);
    }

    static boolean contains(Object container, Object wanted, RenderBudget budget) {
        if (container instanceof TracedText text) {
            budget.spendOnSearch(text.toString(), text(wanted).toString());
            return text.toString().contains(wanted.toString());
        }
        if (container instanceof Map<?, ?> map) {
            budget.spend(cost(wanted));
            return map.containsKey(key(wanted));
        }
        return elements(container, budget).stream().anyMatch(element -> equal(element, wanted, budget));
    }

    /** {@code owner.name}, which prefers a method to an item. */
    static Object attribute(Object owner, String name, RenderBudget budget) {
        TemplateFunction method = Methods.find(owner, name);
        return method == null ? item(owner, TracedText.of(name), budget) : method;
    }

    /** {@code owner[key]}. */
    static Object item(Object owner, Object key, RenderBudget budget) {
        budget.spend(cost(key));
        String name = key instanceof TracedText || key instanceof Long ? key.toString() : "the item";
        Object found = switch (owner) {
            case Undefined _ -> throw mismatch(owner, "a value");
            case Map<?, ?> map -> map.get(key(key));
            case Namespace namespace -> namespace.fields().get(name);
            case Loop loop -> field(loop, name);
            case List<?> _, TracedText _ -> {
                budget.spend(owner instanceof TracedText && isInteger(key) ? cost(owner) : 0);
                long size = isInteger(key) ? length(owner) : 0;
                long index = isInteger(key) ? integer(key) : 0;
                long at = index < 0 ? index + size : index;
                if (at < 0 || at >= size) {
                    yield null;
                }
                yield owner instanceof List<?> list ? list.get((int) at) : slice(owner, at, at + 1, NONE, budget);
            }
            default -> null;
        };
        return found == null ? new Undefined(name) : found;
    }

    private static Object field(Loop loop, String name) {
        long index = loop.index();
        long size = loop.items().size();
        return switch (name) {
            case "index" -> index + 1;
            case "index0" -> index;
            case "revindex" -> size - index;
            case "revindex0" -> size - index - 1;
            case "first" -> index == 0;
            case "last" -> index == size - 1;
            case "length" -> size;
            case "previtem" -> index > 0 ? loop.items().get(loop.index() - 1) : new Undefined(name);
            case "nextitem" -> index < size - 1 ? loop.items().get(loop.index() + 1) : new Undefined(name);
            case "cycle" ->
                (TemplateFunction) values -> values.get(
                        loop.index() % Math.max(1, values.positional().size()), "value");
            default -> new Undefined(name);
        };
    }

    /** {@code owner[start:stop:step]}, where a part that is left out is none. */
    static Object slice(Object owner, Object start, Object stop, Object step, RenderBudget budget) {
        if (!(owner instanceof List || owner instanceof TracedText)) {
            throw mismatch(owner, "a list or a string");
        }
        budget.spend(cost(owner));
        int stride = step instanceof None ? 1 : Math.clamp(integer(step), -(1 << 30), 1 << 30);
        if (stride == 0) {
            throw new TemplateException("a slice has the step 0");
        }
        int size = (int) length(owner);
        int from = bound(start, size, stride, stride > 0 ? 0 : size - 1);
        int to = bound(stop, size, stride, stride > 0 ? size : -1);
        if (owner instanceof TracedText text && stride == 1) {
            int first = text.toString().offsetByCodePoints(0, from);
            return text.slice(first, text.toString().offsetByCodePoints(first, Math.max(0, to - from)));
        }
        List<?> all = owner instanceof List<?> list ? list : elements(owner, budget);
        List<Object> taken = new ArrayList<>();
        for (int i = from; stride > 0 ? i < to : i > to; i += stride) {
            taken.add(all.get(i));
        }
        return owner instanceof List
                ? Collections.unmodifiableList(taken)
                : Strings.join(TracedText.of(""), taken, budget);
    }

    private static int bound(Object index, int size, int stride, int absent) {
        if (index instanceof None) {
            return absent;
        }
        long at = integer(index) < 0 ? integer(index) + size : integer(index);
        return stride > 0 ? Math.clamp(at, 0, size) : Math.clamp(at, -1, size - 1);
    }

    static TemplateException mismatch(Object value, String wanted) {
        if (value instanceof Undefined undefined) {
            return new TemplateException(Field.quote(undefined.name()) + " is undefined");
        }
        String found = switch (value) {
            case TracedText _ -> "a string";
            case List<?> _ -> "a list";
            case Map<?, ?> _ -> "a mapping";
            case Number _, Boolean _ -> value.toString();
            case None _ -> "none";
            case TemplateFunction _ -> "a function";
            default -> "a namespace";
        };
        return new TemplateException("expected %s but found %s".formatted(wanted, found));
    }
}
