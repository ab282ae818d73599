package dev.mezzo.tensor.spi;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.ops.nn.Recurrence;
import java.util.List;

/** The cells of recurrent layers, with PyTorch's formulas and order of the gates. */
public enum RecurrentCell {
    /** Has a hidden state and a cell state. */
    LSTM(4, 2),
    /** Has a hidden state. */
    GRU(3, 1);

    /** How many times as wide as the state the gates are. */
    public final int gates;

    /** How many tensors the state has. */
    public final int states;

    RecurrentCell(int gates, int states) {
        this.gates = gates;
        this.states = states;
    }

    /** As {@link Recurrence#apply}, for sequences of the given lengths. */
    public List<Tensor> unroll(
            Tensor inputs,
            Tensor weight,
            Tensor bias,
            List<Tensor> start,
            long[] lengths,
            boolean reverse,
            boolean frozen) {
        return new Recurrence(this == LSTM, lengths, reverse).apply(inputs, weight, bias, start, frozen);
    }
}
