package dev.mezzo.tensor.internal.ops;

import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.ops.layout.Casting;
import dev.mezzo.tensor.internal.ops.layout.Factories;
import dev.mezzo.tensor.internal.ops.layout.Joining;
import dev.mezzo.tensor.internal.ops.layout.Lookup;
import dev.mezzo.tensor.internal.ops.layout.PadsAndRepeats;
import dev.mezzo.tensor.internal.ops.layout.Splitting;
import dev.mezzo.tensor.internal.ops.layout.Views;
import dev.mezzo.tensor.internal.ops.nn.Attentions;
import dev.mezzo.tensor.internal.ops.nn.BatchNorms;
import dev.mezzo.tensor.internal.ops.nn.Convolutions;
import dev.mezzo.tensor.internal.ops.nn.CrossEntropies;
import dev.mezzo.tensor.internal.ops.nn.Dropouts;
import dev.mezzo.tensor.internal.ops.nn.Norms;
import dev.mezzo.tensor.internal.ops.nn.PointwiseLosses;
import dev.mezzo.tensor.internal.ops.nn.Pooling;
import dev.mezzo.tensor.internal.ops.nn.Rotary;
import dev.mezzo.tensor.internal.ops.nn.Softmaxes;
import dev.mezzo.tensor.internal.ops.pointwise.Arithmetic;
import dev.mezzo.tensor.internal.ops.pointwise.Comparison;
import dev.mezzo.tensor.internal.ops.pointwise.InPlace;
import dev.mezzo.tensor.internal.ops.pointwise.Rectifiers;
import dev.mezzo.tensor.internal.ops.pointwise.Selection;
import dev.mezzo.tensor.internal.ops.pointwise.Unary;
import dev.mezzo.tensor.internal.ops.reduce.Magnitudes;
import dev.mezzo.tensor.internal.ops.reduce.Products;
import dev.mezzo.tensor.internal.ops.reduce.Ranking;
import dev.mezzo.tensor.internal.ops.reduce.Reductions;
import dev.mezzo.tensor.internal.ops.reduce.RunningSums;
import dev.mezzo.tensor.internal.ops.reduce.Searches;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Set;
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
            Ranking.class,
            Rectifiers.class,
            Magnitudes.class,
            Searches.class,
            Reductions.class,
            Rotary.class,
            RunningSums.class,
            Selection.class,
            Softmaxes.class,
            Splitting.class,
            Unary.class,
            Views.class);

    /** The names that a user's operation can never have. Those of later built-in operations may be in use already. */
    private static final Set<String> RESERVED = Set.of("""
            abs adaptiveAvgPool2d add addInPlace all any arange argmax argmin attention avgPool2d batchNorm
            binaryCrossEntropyWithLogits cat ceil clamp clampInPlace contiguous conv2d copy copyInPlace cos
            crossEntropy cumsum detach div divInPlace dropout elu embedding eq erf exp expand expm1 fillInPlace flip
            floor gather ge gelu geluTanh gt huberLoss indexSelect isFinite isNaN layerNorm le leakyRelu linear
            linspace log log1p logSoftmax logicalAnd logicalNot logicalOr logicalXor logsumexp lt maskedFill matmul
            max maxPool2d maximum mean min minimum mseLoss mul mulInPlace ne neg norm oneHot pad permute pow relu
            repeat reshape rmsNorm round rsqrt scatterAdd sigmoid sign silu sin slice softmax softplus split sqrt
            stack std sub subInPlace sum tanh to toCopy topk tril triu unbind variance where
            """.strip().split("\\s+", -1));

    private Catalog() {}

    /** Returns every built-in operation, by name. */
    public static SortedMap<String, Definition> builtIns() {
        try {
            for (Class<?> family : FAMILIES) {
                MethodHandles.lookup().ensureInitialized(family);
            }
        } catch (IllegalAccessException e) {
            throw new LinkageError("a family of operations is not public", e);
        }
        return Definition.registered();
    }

    /** Defines a user's operation. */
    public static Definition custom(String name) {
        if (name.isBlank() || RESERVED.contains(name)) {
            throw new IllegalArgumentException(
                    "Operation.named: '%s' is blank or a built-in operation's name; choose another".formatted(name));
        }
        return Definition.custom(builtIns().containsKey(name) ? name + Definition.OWN : name);
    }
}
