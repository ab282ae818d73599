package dev.mezzo.tensor.internal.ops;

import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import dev.mezzo.tensor.internal.ops.layout.EdgePadding;
import dev.mezzo.tensor.internal.ops.layout.Factories;
import dev.mezzo.tensor.internal.ops.layout.Joining;
import dev.mezzo.tensor.internal.ops.layout.Lookup;
import dev.mezzo.tensor.internal.ops.layout.PadsAndRepeats;
import dev.mezzo.tensor.internal.ops.layout.Rearrangements;
import dev.mezzo.tensor.internal.ops.layout.Splitting;
import dev.mezzo.tensor.internal.ops.layout.SubscriptAccess;
import dev.mezzo.tensor.internal.ops.layout.Views;
import dev.mezzo.tensor.internal.ops.nn.Attentions;
import dev.mezzo.tensor.internal.ops.nn.BatchNorms;
import dev.mezzo.tensor.internal.ops.nn.ComposedLosses;
import dev.mezzo.tensor.internal.ops.nn.Convolutions;
import dev.mezzo.tensor.internal.ops.nn.CrossEntropies;
import dev.mezzo.tensor.internal.ops.nn.Dropouts;
import dev.mezzo.tensor.internal.ops.nn.GroupNorms;
import dev.mezzo.tensor.internal.ops.nn.Norms;
import dev.mezzo.tensor.internal.ops.nn.PointwiseLosses;
import dev.mezzo.tensor.internal.ops.nn.Pooling;
import dev.mezzo.tensor.internal.ops.nn.Resizing;
import dev.mezzo.tensor.internal.ops.nn.RotaryEmbeddings;
import dev.mezzo.tensor.internal.ops.nn.SequencePooling;
import dev.mezzo.tensor.internal.ops.nn.Softmaxes;
import dev.mezzo.tensor.internal.ops.nn.TransposedConvolutions;
import dev.mezzo.tensor.internal.ops.pointwise.Angles;
import dev.mezzo.tensor.internal.ops.pointwise.Arithmetic;
import dev.mezzo.tensor.internal.ops.pointwise.Comparison;
import dev.mezzo.tensor.internal.ops.pointwise.InPlace;
import dev.mezzo.tensor.internal.ops.pointwise.Rectifiers;
import dev.mezzo.tensor.internal.ops.pointwise.Selection;
import dev.mezzo.tensor.internal.ops.pointwise.Unary;
import dev.mezzo.tensor.internal.ops.reduce.Einsum;
import dev.mezzo.tensor.internal.ops.reduce.ElementProducts;
import dev.mezzo.tensor.internal.ops.reduce.Linears;
import dev.mezzo.tensor.internal.ops.reduce.Magnitudes;
import dev.mezzo.tensor.internal.ops.reduce.Products;
import dev.mezzo.tensor.internal.ops.reduce.Ranking;
import dev.mezzo.tensor.internal.ops.reduce.Reductions;
import dev.mezzo.tensor.internal.ops.reduce.RunningSums;
import dev.mezzo.tensor.internal.ops.reduce.Searches;
import dev.mezzo.tensor.spi.OperationInfo;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.SortedMap;

/** The classes that define operations. Each registers its own when it is initialised. */
public final class Catalog {
    private static final List<Class<?>> FAMILIES = List.of(
            Arithmetic.class,
            Attentions.class,
            BatchNorms.class,
            Casting.class,
            Comparison.class,
            Convolutions.class,
            Dropouts.class,
            PadsAndRepeats.class,
            Factories.class,
            InPlace.class,
            Joining.class,
            Lookup.class,
            CrossEntropies.class,
            PointwiseLosses.class,
            Norms.class,
            Pooling.class,
            Products.class,
            Linears.class,
            Ranking.class,
            Rectifiers.class,
            Magnitudes.class,
            Searches.class,
            Reductions.class,
            RotaryEmbeddings.class,
            RunningSums.class,
            Selection.class,
            Softmaxes.class,
            Splitting.class,
            Unary.class,
            GroupNorms.class,
            Resizing.class,
            TransposedConvolutions.class,
            SequencePooling.class,
            EdgePadding.class,
            Rearrangements.class,
            SubscriptAccess.class,
            Einsum.class,
            ElementProducts.class,
            Angles.class,
            ComposedLosses.class,
            Views.class);

    private Catalog() {}

    /** Returns every built-in operation, by name. */
    public static SortedMap<String, OperationInfo> builtIns() {
        try {
            for (Class<?> family : FAMILIES) {
                MethodHandles.lookup().ensureInitialized(family);
            }
        } catch (IllegalAccessException e) {
            throw new LinkageError("a family of operations is not public", e);
        }
        return Definition.registered();
    }
}
