package dev.mezzo.text.internal.jinja;

import java.util.List;
import java.util.Map;

/** The arguments of a call. Each is asked for by both its position and its name. */
record CallArguments(List<Object> positional, Map<String, Object> named, RenderBudget budget) {
    Object get(int index, String name, Object absent) {
        return index < positional.size() ? positional.get(index) : named.getOrDefault(name, absent);
    }

    /** Returns none if it is absent. */
    Object optional(int index, String name) {
        return get(index, name, Values.NONE);
    }

    Object get(int index, String name) {
        if (index >= positional.size() && !named.containsKey(name)) {
            throw new TemplateException("a call lacks the argument '" + name + "'");
        }
        return optional(index, name);
    }

    TracedText text(int index, String name) {
        return Values.text(get(index, name));
    }

    long integer(int index, String name, long absent) {
        return Values.integer(get(index, name, absent));
    }

    boolean flag(int index, String name) {
        return Values.isTrue(optional(index, name));
    }

    /** Returns them without the first few. */
    CallArguments after(int count) {
        return new CallArguments(positional.subList(count, positional.size()), named, budget);
    }
}
