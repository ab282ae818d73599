package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Gated recurrent units, with PyTorch's formula and order of the gates: reset, update and new. See {@link RecurrentLayer}. */
public final class GRU extends RecurrentLayer {
    /**
     * What a run over some sequences gives.
     *
     * @param output the last layer's output at every step, as [batch, steps, directions * hidden]
     * @param hidden the last hidden state, as [layers * directions, batch, hidden]
     */
    public record Result(Tensor output, Tensor hidden) {}

    /** Makes one layer, and draws its parameters evenly from within one over the square root of {@code hidden}. */
    public GRU(long in, long hidden, Generator generator) {
        this(in, hidden, RecurrentOptions.DEFAULT, generator);
    }

    /** As {@link #GRU(long, long, Generator)}, with other settings. Dropout draws from the generator too. */
    public GRU(long in, long hidden, RecurrentOptions options, Generator generator) {
        super(in, hidden, 3, 1, options, generator);
    }

    /**
     * Runs from a state of zeros. The lengths, if any, are integers of shape [batch], and act as PyTorch's
     * {@code pack_padded_sequence}: no step past a sequence's end is read, and the output there is zero.
     */
    public Result unroll(Tensor input, @Nullable Tensor lengths) {
        return result(runFrom(input, lengths, List.of()));
    }

    /** As {@link #unroll(Tensor, Tensor)}, from a state in the shape of a {@link Result}'s. */
    public Result unroll(Tensor input, @Nullable Tensor lengths, Tensor hidden) {
        return result(runFrom(input, lengths, List.of(hidden)));
    }

    private static Result result(List<Tensor> parts) {
        return new Result(parts.get(0), parts.get(1));
    }

    @Override
    List<Tensor> step(Tensor ofInput, Tensor ofHidden, List<Tensor> state) {
        List<Tensor> x = ofInput.chunk(3, -1);
        List<Tensor> h = ofHidden.chunk(3, -1);
        Tensor reset = x.get(0).add(h.get(0)).sigmoid();
        Tensor update = x.get(1).add(h.get(1)).sigmoid();
        Tensor fresh = x.get(2).add(reset.mul(h.get(2))).tanh();
        return List.of(fresh.add(update.mul(state.getFirst().sub(fresh))));
    }
}
