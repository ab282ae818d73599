package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.nn.Kept;
import dev.mezzo.kernels.internal.nn.Update;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Steps one parameter in one fused pass.
 *
 * @param state the rule's state, in f32, or in f64 beside an f64 parameter; or the parts of {@link NarrowAverages}
 * @param residue carries what rounding to a half-precision parameter loses into the next step
 * @param rounding that of the residue, or of the parameter if there is none
 */
public record Stepper(
        Tensor parameter,
        Tensor gradient,
        List<Tensor> state,
        @Nullable Tensor residue,
        Rounding rounding) {
    /** Refuses here what cannot be stepped, so that an optimizer finds out before it changes any parameter. */
    public Stepper {
        if (Handle.of(parameter).layout().overlapsItself()
                || (NarrowAverages.are(state)
                        ? parameter.dtype() == DType.F64
                        : state.stream().anyMatch(part -> part.dtype() != Promotion.accumulator(parameter.dtype())))) {
            throw new IllegalStateException(("step: the %s parameter of shape %s is an expanded view, or changed dtype"
                            + " after its first step; make the optimizer from final, contiguous parameters")
                    .formatted(parameter.dtype(), parameter.shape()));
        }
    }

    /** Takes Adam's {@code step}th step, from 1. {@code penalty} is Adam's weight decay, and {@code decay} AdamW's. */
    public void adam(long step, double rate, double beta1, double beta2, double epsilon, double penalty, double decay) {
        apply(Update.Adam.of(step, rate, beta1, beta2, epsilon, penalty, decay), step);
    }

    /** Descends the gradient. The state is the velocity, or nothing without momentum. */
    public void sgd(double rate, double momentum, double penalty, boolean nesterov) {
        apply(new Update.Sgd(rate, momentum, penalty, nesterov), 0);
    }

    /** Returns a copy of the parameter in the dtype of the state, with what its rounding had lost. */
    public Tensor unrounded() {
        Tensor wide = parameter.detach().toCopy(Promotion.accumulator(parameter.dtype()));
        return residue == null ? wide : wide.addInPlace(residue);
    }

    /** Stores new values for the parameter, rounded as the built-in rules' are. */
    public void assign(Tensor values) {
        new Stepper(parameter, values, List.of(), residue, rounding).apply(new Update.Assign(), 0);
    }

    private void apply(Update update, long step) {
        try (var _ = Scope.open()) {
            Operand carried = residue == null ? null : held(residue).target();
            update.apply(
                    held(parameter).target(),
                    held(gradient).operand(),
                    NarrowAverages.are(state)
                            ? NarrowAverages.kept(state, step)
                            : state.stream()
                                    .map(part -> Kept.plain(held(part).target()))
                                    .toList(),
                    carried,
                    rounding);
            Handle.of(parameter).storage().markChanged();
        }
    }

    private Handle held(Tensor tensor) {
        if (!tensor.shape().equals(parameter.shape())) {
            throw new IllegalStateException("step: state of shape %s does not fit a parameter of shape %s"
                    .formatted(tensor.shape(), parameter.shape()));
        }
        return Handle.of(tensor).pin("step");
    }
}
