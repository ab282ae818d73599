package dev.mezzo.tensor.internal.fusion;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Copy;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.pointwise.Chain;
import dev.mezzo.kernels.internal.pointwise.Elementwise;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.tensor.internal.handle.Elements;
import org.jspecify.annotations.Nullable;

/** One pointwise step: a formula in the domain of {@code arithmetic}, or without one, a cast to nearest. */
public record Computation(@Nullable Formula formula, DType arithmetic) {
    private static final Computation CAST = new Computation(null, DType.F32);

    public static Computation cast() {
        return CAST;
    }

    /** Makes a pass of its own. */
    void run(Operand out, Elements[] arguments) {
        Operand[] inputs = new Operand[arguments.length];
        for (int i = 0; i < inputs.length; i++) {
            inputs[i] = arguments[i].operand(out.shape());
        }
        if (formula == null) {
            Copy.cast(inputs[0], out);
        } else {
            Elementwise.apply(formula, arithmetic, out, inputs);
        }
    }

    Chain.Value addTo(Chain chain, DType result, Chain.Value[] inputs) {
        return formula == null ? chain.cast(inputs[0], result) : chain.apply(formula, arithmetic, result, inputs);
    }
}
