package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.pointwise.Selection;

/** Dropout. The survivors are drawn first, since a trace may run forward twice. */
public final class Dropouts {
    private static final Definition DROPOUT = Definition.promoting("dropout");

    private Dropouts() {}

    public static Tensor dropout(Tensor input, double probability, Generator generator) {
        Types.requireFloating("dropout", input);
        return Scope.call(() ->
                dropout(input, survivors(probability, generator, input.shape().toArray()), probability));
    }

    static Tensor survivors(double probability, Generator generator, long... shape) {
        if (!(probability >= 0 && probability <= 1)) {
            throw new IllegalArgumentException(
                    "dropout: %s is no probability; pass one from 0 to 1".formatted(probability));
        }
        return generator.bernoulli(1 - probability, shape);
    }

    static Tensor dropout(Tensor input, Tensor survivors, double probability) {
        return DROPOUT.apply(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor kept = call.argument(1);
                    call.gradient(0, dy -> dropout(dy, kept, probability), kept);
                    return Selection.keep(x.mul(probability == 1 ? 0 : 1 / (1 - probability)), kept);
                },
                input,
                survivors);
    }
}
