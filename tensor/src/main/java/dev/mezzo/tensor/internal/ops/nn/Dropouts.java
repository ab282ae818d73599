package dev.mezzo.tensor.internal.ops.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.kernels.internal.pointwise.Draws;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;
import dev.mezzo.tensor.internal.ops.layout.Factories;
import dev.mezzo.tensor.internal.ops.pointwise.Formulas;
import java.util.function.LongFunction;

/** Dropout. The survivors are drawn first, since a trace may run forward twice. */
public final class Dropouts {
    private static final Definition DROPOUT = Definition.promoting("dropout");

    private Dropouts() {}

    public static Tensor dropout(Tensor input, double probability, LongFunction<Draws> generator) {
        Types.requireFloating("dropout", input);
        Draws draws = reserve(probability, generator, input.shape());
        return Scope.call(() -> dropout(input, survivors(probability, draws, input.shape()), probability));
    }

    static Draws reserve(double probability, LongFunction<Draws> generator, Shape shape) {
        if (!(probability >= 0 && probability <= 1)) {
            throw new IllegalArgumentException(
                    "dropout: %s is no probability; pass one from 0 to 1".formatted(probability));
        }
        return generator.apply(shape.numel());
    }

    static Tensor survivors(double probability, Draws draws, Shape shape) {
        return Factories.filled(DType.BOOL, shape, out -> draws.bernoulli(out, 1 - probability));
    }

    static Tensor dropout(Tensor input, Tensor survivors, double probability) {
        return DROPOUT.apply(
                call -> {
                    Tensor x = call.argument(0);
                    Tensor kept = call.argument(1);
                    call.gradient(0, dy -> dropout(dy, kept, probability), kept);
                    Tensor factor = Formulas.number(probability == 1 ? 0 : 1 / (1 - probability), x);
                    return Formulas.map(DROPOUT, Formula.SCALED_WHERE, x.dtype(), x.dtype(), kept, x, factor);
                },
                input,
                survivors);
    }
}
