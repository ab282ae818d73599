package dev.mezzo.text.internal.jinja;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The variables of a template, of a macro's call or of one turn of a loop, which hide those around them. */
final class Variables {
    private final Map<String, Object> own = new HashMap<>();
    private final @Nullable Variables outer;
    private final RenderBudget budget;

    Variables(RenderBudget budget) {
        this(null, budget);
    }

    private Variables(@Nullable Variables outer, RenderBudget budget) {
        this.outer = outer;
        this.budget = budget;
    }

    Variables inner() {
        return new Variables(this, budget);
    }

    RenderBudget budget() {
        return budget;
    }

    Object get(String name) {
        for (Variables scope = this; scope != null; scope = scope.outer) {
            Object value = scope.own.get(name);
            if (value != null) {
                return value;
            }
        }
        return new Values.Undefined(name);
    }

    void set(String name, Object value) {
        budget.spend(RenderBudget.STEP);
        own.put(name, value);
    }
}
