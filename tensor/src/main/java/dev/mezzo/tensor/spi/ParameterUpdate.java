package dev.mezzo.tensor.spi;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.ScaledMatrix;
import dev.mezzo.kernels.internal.nn.StateBuffer;
import dev.mezzo.kernels.internal.nn.Update;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.dispatch.Definition;
import dev.mezzo.tensor.internal.handle.Blocks;
import dev.mezzo.tensor.internal.handle.Handle;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The in-place operations that step one parameter, each in one pass over memory.
 *
 * @param state the rule's state, in f32, or in f64 beside an f64 parameter; for Adam in 8 bits, the codes and the scales
 *     of the gradient's average, and then those of the root of its square's
 * @param residue carries what rounding to a half-precision parameter loses into the next step
 * @param rounding that of the residue, or of the parameter if there is none
 */
public record ParameterUpdate(
        Tensor parameter,
        Tensor gradient,
        List<Tensor> state,
        @Nullable Tensor residue,
        Rounding rounding) {
    /** The format of Adam's averages in 8 bits, each as one row. */
    public static final ScaledFormat AVERAGES = ScaledFormat.E4M3.perBlock(1, Blocks.RUN);

    private static final Definition STEP = Definition.unlisted("step", OperationInfo.Kind.IN_PLACE);

    /** Refuses here what cannot be stepped, so that an optimizer finds out before it changes any parameter. */
    public ParameterUpdate {
        if (Handle.of(parameter).layout().overlapsItself()
                || (isQuantized(state)
                        ? parameter.dtype() == DType.F64
                        : state.stream().anyMatch(part -> part.dtype() != Promotion.accumulator(parameter.dtype())))) {
            throw new IllegalStateException(("step: the %s parameter of shape %s is an expanded view, or changed dtype"
                            + " after its first step; make the optimizer from final, contiguous parameters")
                    .formatted(parameter.dtype(), parameter.shape()));
        }
    }

    private static boolean isQuantized(List<Tensor> state) {
        return !state.isEmpty() && state.getFirst().dtype() == DType.F8_E4M3;
    }

    /** Takes Adam's {@code step}th step, from 1. {@code penalty} is Adam's weight decay, and {@code decay} AdamW's. */
    public void adam(long step, double rate, double beta1, double beta2, double epsilon, double penalty, double decay) {
        apply(Update.Adam.of(step, rate, beta1, beta2, epsilon, penalty, decay), step);
    }

    /** Descends the gradient. The state is the velocity, or nothing without momentum. */
    public void sgd(double rate, double momentum, double penalty, boolean nesterov) {
        apply(new Update.Sgd(rate, momentum, penalty, nesterov), 0);
    }

    /** Stores new values for the parameter, rounded as the built-in rules' are. */
    public void assign(Tensor values) {
        new ParameterUpdate(parameter, values, List.of(), residue, rounding).apply(new Update.Assign(), 0);
    }

    private void apply(Update update, long step) {
        try (var _ = Autograd.off()) {
            STEP.apply(
                            call -> {
                                Handle weight = Handle.of(call.argument(0));
                                Operand slope = fitting(call.argument(1)).operand();
                                Operand carried = residue == null
                                        ? null
                                        : fitting(residue).target();
                                update.apply(weight.target(), slope, buffers(step), carried, rounding);
                                weight.storage().markChanged();
                                return weight;
                            },
                            parameter,
                            gradient)
                    .free();
        }
    }

    /**
     * Averages in 8 bits change by less than a code, so they are rounded at random, by bits that a resumed run repeats.
     */
    private List<StateBuffer> buffers(long step) {
        return isQuantized(state)
                ? List.of(
                        StateBuffer.scaled(row(0), false, Rounding.stochastic(2 * step + 1)),
                        StateBuffer.scaled(row(2), true, Rounding.stochastic(2 * step + 2)))
                : state.stream()
                        .map(part -> StateBuffer.plain(fitting(part).target()))
                        .toList();
    }

    private ScaledMatrix row(int first) {
        return Blocks.inRuns(parameter.numel())
                .matrix(
                        fitting(state.get(first)).target(),
                        Handle.of(state.get(first + 1)).pin("step").target());
    }

    private Handle fitting(Tensor tensor) {
        if (!tensor.shape().equals(parameter.shape())) {
            throw new IllegalStateException("step: state of shape %s does not fit a parameter of shape %s"
                    .formatted(tensor.shape(), parameter.shape()));
        }
        return Handle.of(tensor).pin("step");
    }
}
