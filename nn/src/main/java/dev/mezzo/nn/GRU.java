package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.RecurrentCell;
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
        super(in, hidden, RecurrentCell.GRU, options, generator);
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
}
