package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.pointwise.Formula;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.FloatVector;
import org.jspecify.annotations.Nullable;

/**
 * All that one step of an LSTM or a GRU does beside its matrix products, in f32. Sequences are [steps, batch, ..] and
 * states contiguous f32 [batch, width]. A row whose sequence has ended keeps its state.
 */
public final class RecurrentKernel {
    /** The rough cost of one element of the state, in additions. */
    private static final int COST = 32;

    private final boolean lstm;
    private final int width;
    private final int gates;
    private final long[] lengths;

    /**
     * What the backward pass needs of each step.
     *
     * @param gates what goes into the gates' functions; for a GRU's new gate, only the input's share
     * @param carried the state before the step, in f32: an LSTM's cell, or a GRU's only one
     * @param fresh for a GRU, the hidden state's share of the new gate
     */
    public record Saved(Operand gates, Operand carried, Operand fresh) {}

    public RecurrentKernel(boolean lstm, int width, long[] lengths) {
        this.lstm = lstm;
        this.width = width;
        this.gates = lstm ? 4 : 3;
        this.lengths = lengths.clone();
    }

    /** Takes the input's and the hidden state's shares of the gates. A GRU's {@code carried} state is the hidden one. */
    public void forward(
            long time,
            Operand inputs,
            Operand shares,
            Operand hidden,
            Operand carried,
            Operand outputs,
            @Nullable Saved saved) {
        int all = gates * width;
        Workers.split(lengths.length, (long) COST * width, (from, to, space) -> {
            RowScratch tiles = new RowScratch(space);
            long inputTile = space.floats(all);
            long shareTile = space.floats(all);
            for (long row = from; row < to; row++) {
                long place = time * lengths.length + row;
                long share = shares.read(FLOAT, row * all, all, shareTile, space);
                long input = inputs.read(FLOAT, place * all, all, inputTile, space);
                Vectors.add(tiles.sums, input, share, lstm ? all : 2 * width);
                if (!lstm) {
                    Vectors.copy(tiles.sums + 8L * width, input + 8L * width, width);
                    Vectors.copy(tiles.fresh, share + 8L * width, width);
                }
                long before = carried.address(row * width);
                if (saved != null) {
                    saved.gates.write(FLOAT, place * all, all, tiles.sums, space);
                    saved.carried.write(FLOAT, place * width, width, before, space);
                }
                if (saved != null && !lstm) {
                    saved.fresh.write(FLOAT, place * width, width, tiles.fresh, space);
                }
                if (time < lengths[(int) row]) {
                    tiles.activate(tiles.sums, tiles.fresh, before);
                    if (lstm) {
                        carried.write(FLOAT, row * width, width, tiles.state, space);
                        Vectors.mul(tiles.state, tiles.gate(3), tiles.spare, width);
                    }
                    hidden.write(FLOAT, row * width, width, tiles.state, space);
                }
                outputs.write(FLOAT, place * width, width, hidden.address(row * width), space);
            }
        });
    }

    /**
     * Takes the gradients of the states back over a step, all but what reaches the hidden one through its product. For
     * an LSTM, the two shares of the gates have one gradient.
     */
    public void backward(
            long time,
            Saved saved,
            Operand ofOutputs,
            Operand ofHidden,
            Operand ofCarried,
            Operand ofInputs,
            Operand ofShares) {
        int all = gates * width;
        Workers.split(lengths.length, (long) COST * width, (from, to, space) -> {
            RowScratch tiles = new RowScratch(space);
            long dh = space.floats(width);
            for (long row = from; row < to; row++) {
                long place = time * lengths.length + row;
                Vectors.add(
                        dh,
                        ofOutputs.read(FLOAT, place * width, width, dh, space),
                        ofHidden.address(row * width),
                        width);
                if (time < lengths[(int) row]) {
                    long before = saved.carried.address(place * width);
                    long fresh = lstm ? 0 : saved.fresh.read(FLOAT, place * width, width, tiles.fresh, space);
                    tiles.activate(saved.gates.read(FLOAT, place * all, all, tiles.sums, space), fresh, before);
                    if (lstm) {
                        lstmGradients(
                                tiles.gates,
                                tiles.step,
                                tiles.spare,
                                before,
                                dh,
                                ofCarried.address(row * width),
                                tiles.state,
                                width);
                        ofCarried.write(FLOAT, row * width, width, tiles.state, space);
                        Vectors.fill(dh, 0, width);
                    } else {
                        gruGradients(tiles.gates, tiles.step, fresh, before, dh, width);
                    }
                } else {
                    Raw.zero(tiles.gates, 4 * tiles.step);
                }
                ofHidden.write(FLOAT, row * width, width, dh, space);
                for (int gate = 0; gate < gates; gate++) {
                    long index = place * all + (long) gate * width;
                    ofInputs.write(FLOAT, index, width, tiles.gate(gate), space);
                    if (!lstm) {
                        ofShares.write(FLOAT, index, width, tiles.gate(gate == 2 ? 3 : gate), space);
                    }
                }
            }
        });
    }

    /** Replaces the gates by the gradients of what went into them. {@code squashed} is the tanh of the new cell. */
    private static void lstmGradients(
            long gates, long step, long squashed, long before, long ofHidden, long ofCell, long ofBefore, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector dh = load(ofHidden, i), output = load(gates + 3 * step, i), cell = load(squashed, i);
            FloatVector dc = dh.mul(output).fma(tanhSlope(cell), load(ofCell, i));
            store(gates + 3 * step, i, dh.mul(cell).mul(sigmoidSlope(output)));
            FloatVector input = load(gates, i), forget = load(gates + step, i), written = load(gates + 2 * step, i);
            store(gates, i, dc.mul(written).mul(sigmoidSlope(input)));
            store(gates + step, i, dc.mul(load(before, i)).mul(sigmoidSlope(forget)));
            store(gates + 2 * step, i, dc.mul(input).mul(tanhSlope(written)));
            store(ofBefore, i, dc.mul(forget));
        }
    }

    /** The same, with the gradient of the hidden state's share of the new gate as a fourth. */
    private static void gruGradients(long gates, long step, long fresh, long before, long ofHidden, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector dh = load(ofHidden, i),
                    reset = load(gates, i),
                    update = load(gates + step, i),
                    written = load(gates + 2 * step, i);
            FloatVector ofNew = dh.mul(splat(1f).sub(update)).mul(tanhSlope(written));
            store(gates, i, ofNew.mul(load(fresh, i)).mul(sigmoidSlope(reset)));
            store(gates + step, i, dh.mul(load(before, i).sub(written)).mul(sigmoidSlope(update)));
            store(gates + 2 * step, i, ofNew);
            store(gates + 3 * step, i, ofNew.mul(reset));
            store(ofHidden, i, dh.mul(update));
        }
    }

    @Inline
    private static FloatVector sigmoidSlope(FloatVector y) {
        return y.mul(splat(1f).sub(y));
    }

    @Inline
    private static FloatVector tanhSlope(FloatVector y) {
        return y.neg().fma(y, splat(1f));
    }

    /** One thread's scratch for a row. */
    private final class RowScratch {
        final long step = 4L * Simd.roundUp(width, 16);
        final long sums;
        final long gates;
        final long fresh;
        final long state;
        final long spare;

        RowScratch(Workspace space) {
            sums = space.take(4 * step);
            gates = space.take(4 * step);
            fresh = space.take(step);
            state = space.take(step);
            spare = space.take(step);
        }

        long gate(int index) {
            return gates + index * step;
        }

        /** Works out the gates and the next carried state. An LSTM's spare tile gets the tanh of that. */
        void activate(long values, long hiddenShare, long before) {
            apply(Formula.SIGMOID, gate(0), values);
            apply(Formula.SIGMOID, gate(1), values + 4L * width);
            if (lstm) {
                apply(Formula.TANH, gate(2), values + 8L * width);
                apply(Formula.SIGMOID, gate(3), values + 12L * width);
                Vectors.mul(state, gate(0), gate(2), width);
                Vectors.fma(state, gate(1), before, state, width);
                apply(Formula.TANH, spare, state);
            } else {
                Vectors.fma(spare, gate(0), hiddenShare, values + 8L * width, width);
                apply(Formula.TANH, gate(2), spare);
                Vectors.sub(state, before, gate(2), width);
                Vectors.fma(state, gate(1), state, gate(2), width);
            }
        }

        private void apply(Formula function, long out, long in) {
            function.apply(FLOAT, out, in, in, in, 0, width);
        }
    }
}
