package dev.mezzo.text.internal.jinja;

/** A parsed expression. {@link Values} says what it can give. */
@FunctionalInterface
interface Expression {
    Object compute(Variables variables);

    /** Computes it within the budget. */
    default Object evaluate(Variables variables) {
        variables.budget().enter();
        Object value = compute(variables);
        variables.budget().leave();
        return value;
    }

    default boolean holds(Variables variables) {
        return Values.isTrue(evaluate(variables));
    }
}
