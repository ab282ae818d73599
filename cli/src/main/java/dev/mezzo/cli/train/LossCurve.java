package dev.mezzo.cli.train;

import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;

/** The loss of every step so far. It is saved, so that the plot of a resumed run starts at the first step. */
final class LossCurve implements Stateful {
    private float[] losses;
    private int steps;

    /** Starts with room to load the given number of steps. */
    LossCurve(int steps) {
        this.losses = new float[steps];
        this.steps = steps;
    }

    void add(double loss) {
        if (steps == losses.length) {
            losses = Arrays.copyOf(losses, 2 * steps + 1);
        }
        losses[steps++] = (float) loss;
    }

    int steps() {
        return steps;
    }

    float[] losses() {
        return Arrays.copyOf(losses, steps);
    }

    @Override
    public Map<String, Tensor> state() {
        return Map.of("losses", Tensor.of(losses()));
    }

    @Override
    public void loadState(Map<String, Tensor> state) {
        Stateful.super.loadState(state);
        losses = Objects.requireNonNull(state.get("losses")).toFloatArray();
    }
}
