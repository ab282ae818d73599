package dev.mezzo.bench;

import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One thing to time.
 *
 * @param work what one call does, in the numerator of {@code unit}
 * @param setup makes the inputs, in the current memory scope, and returns the call
 * @param baseline another case, in the same unit, that this one should keep up with and that takes turns with it
 */
record Case(
        String name,
        double work,
        String unit,
        Supplier<Runnable> setup,
        @Nullable Case baseline) {
    Case(String name, double work, String unit, Supplier<Runnable> setup) {
        this(name, work, unit, setup, null);
    }

    Case against(Case other) {
        return new Case(name, work, unit, setup, other);
    }

    /** Returns this case with each call made by {@code caller}. */
    Case around(Consumer<Runnable> caller) {
        return new Case(name, work, unit, () -> {
            Runnable call = setup.get();
            return () -> caller.accept(call);
        });
    }
}
