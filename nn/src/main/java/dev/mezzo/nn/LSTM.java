package dev.mezzo.nn;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.RecurrentCell;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Long short-term memory, with PyTorch's order of the gates: input, forget, cell and output. See {@link RecurrentLayer}. */
public final class LSTM extends RecurrentLayer {
    /**
     * What a run over some sequences gives.
     *
     * @param output the last layer's output at every step, as [batch, steps, directions * hidden]
     * @param hidden the last hidden state, as [layers * directions, batch, hidden]
     * @param cell the last cell state, in the same shape
     */
    public record Result(Tensor output, Tensor hidden, Tensor cell) {}

    /** Makes one layer, and draws its parameters evenly from within one over the square root of {@code hidden}. */
    public LSTM(long in, long hidden, Generator generator) {
        this(in, hidden, RecurrentOptions.DEFAULT, generator);
    }

    /** As {@link #LSTM(long, long, Generator)}, with other settings. Dropout draws from the generator too. */
    public LSTM(long in, long hidden, RecurrentOptions options, Generator generator) {
        super(in, hidden, RecurrentCell.LSTM, options, generator);
    }

    /**
     * Runs from a state of zeros. The lengths, if any, are integers of shape [batch], and act as PyTorch's
     * {@code pack_padded_sequence}: no step past a sequence's end is read, and the output there is zero.
     */
    public Result unroll(Tensor input, @Nullable Tensor lengths) {
        return result(runFrom(input, lengths, List.of()));
    }

    /** As {@link #unroll(Tensor, Tensor)}, from a state in the shape of a {@link Result}'s. */
    public Result unroll(Tensor input, @Nullable Tensor lengths, Tensor hidden, Tensor cell) {
        return result(runFrom(input, lengths, List.of(hidden, cell)));
    }

    private static Result result(List<Tensor> parts) {
        return new Result(parts.get(0), parts.get(1), parts.get(2));
    }
}
