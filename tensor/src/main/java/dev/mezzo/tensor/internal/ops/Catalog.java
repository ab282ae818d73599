package dev.mezzo.tensor.internal.ops;

import java.lang.invoke.MethodHandles;
import java.util.List;

/** The classes that define operations. Each registers its own when it is initialised. */
public final class Catalog {
    private static final List<Class<?>> FAMILIES = List.of(
            Arithmetic.class,
            Attending.class,
            BatchNorms.class,
            Casting.class,
            Comparison.class,
            Convolving.class,
            Dropping.class,
            Enlarging.class,
            Factories.class,
            InPlace.class,
            Joining.class,
            Lookup.class,
            Losses.class,
            Norms.class,
            Pooling.class,
            Products.class,
            Ranking.class,
            Rectifiers.class,
            Reductions.class,
            Selection.class,
            Softmaxes.class,
            Splitting.class,
            Unary.class,
            Views.class);

    private Catalog() {}

    public static void load() {
        try {
            for (Class<?> family : FAMILIES) {
                MethodHandles.lookup().ensureInitialized(family);
            }
        } catch (IllegalAccessException e) {
            throw new LinkageError("a family of operations is outside this package", e);
        }
    }
}
