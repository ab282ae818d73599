package dev.mezzo.kernels.internal.nn;

import dev.mezzo.kernels.internal.cast.Operand;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Batch norm or group norm of one input, forward and backward, each in two {@link ChannelPasses}. The cells that share
 * a mean and a variance are a <em>set</em>: a channel of all samples, or a group of one sample's channels.
 */
public final class ChannelNorm {
    /** Outside this range of variances, squares that f32 lost could have mattered. */
    private static final double LEAST_VARIANCE = 0x1p-100;

    private static final double LARGEST_VARIANCE = 0x1p100;

    private final ChannelPasses passes;

    /** The set of each cell. */
    private final int[] sets;

    private final double[] means;
    private final double[] variances;
    private final double[] inverses;

    /** Whether the statistics are the input's own, so that each value moves them. */
    private final boolean measured;

    private ChannelNorm(
            ChannelPasses passes, int[] sets, double[] means, double[] variances, double epsilon, boolean measured) {
        this.passes = passes;
        this.sets = sets;
        this.means = means;
        this.variances = variances;
        this.measured = measured;
        this.inverses = new double[means.length];
        for (int set = 0; set < means.length; set++) {
            inverses[set] = 1 / Math.sqrt(variances[set] + epsilon);
        }
    }

    /** Normalises each channel by given statistics. */
    public static ChannelNorm by(ChannelPasses passes, double[] means, double[] variances, double epsilon) {
        return new ChannelNorm(passes, sets(passes, 0), means, variances, epsilon, false);
    }

    /** Measures each sample's groups, or with 0 of those, each channel. Returns null if the values are too large or small for f32. */
    public static @Nullable ChannelNorm measuring(ChannelPasses passes, int groups, Operand in, double epsilon) {
        int[] sets = sets(passes, groups);
        ChannelPasses.CellSums cells = passes.moments(in);
        double[] means = new double[groups == 0 ? passes.channels() : passes.samples() * groups];
        double[] variances = new double[means.length];
        double cellsInSet = (double) sets.length / means.length;
        for (int cell = 0; cell < sets.length; cell++) {
            means[sets[cell]] += cells.first()[cell];
        }
        for (int set = 0; set < means.length; set++) {
            means[set] /= cellsInSet;
        }
        double perPixel = 1.0 / (double) passes.pixels();
        for (int cell = 0; cell < sets.length; cell++) {
            double shift = cells.first()[cell] - means[sets[cell]];
            variances[sets[cell]] += cells.second()[cell] * perPixel + shift * shift;
        }
        for (int set = 0; set < means.length; set++) {
            variances[set] /= cellsInSet;
            if (!(variances[set] + epsilon > LEAST_VARIANCE && variances[set] + epsilon < LARGEST_VARIANCE)) {
                return null;
            }
        }
        return new ChannelNorm(passes, sets, means, variances, epsilon, true);
    }

    private static int[] sets(ChannelPasses passes, int groups) {
        int[] sets = new int[passes.cells()];
        Arrays.setAll(sets, cell -> groups == 0 ? cell % passes.channels() : cell / (passes.channels() / groups));
        return sets;
    }

    public double[] means() {
        return means.clone();
    }

    public double[] variances() {
        return variances.clone();
    }

    /** Returns a number of each set for each of its cells. */
    private float[] ofCells(double[] ofSets) {
        float[] values = new float[sets.length];
        for (int cell = 0; cell < sets.length; cell++) {
            values[cell] = (float) ofSets[sets[cell]];
        }
        return values;
    }

    /** Returns what the loops' normalised values are too large by, since they subtract the mean rounded to f32. */
    private double excess(int set) {
        return measured ? (means[set] - (float) means[set]) * inverses[set] : 0;
    }

    /** The weights and the biases have one value for each channel. */
    public void forward(Operand in, float[] weights, float[] biases, Operand out) {
        float[] gains = new float[sets.length];
        float[] shifts = new float[sets.length];
        for (int cell = 0, channel = 0; cell < sets.length; cell++, channel = next(channel)) {
            gains[cell] = (float) (weights[channel] * inverses[sets[cell]]);
            double excess = excess(sets[cell]);
            shifts[cell] = excess == 0 ? biases[channel] : (float) (biases[channel] - weights[channel] * excess);
        }
        passes.affine(in, ofCells(means), gains, shifts, out);
    }

    private int next(int channel) {
        return channel + 1 == passes.channels() ? 0 : channel + 1;
    }

    /** Adds to the gradients of the weights and the biases, and writes that of the input if there is an operand for it. */
    public void backward(
            Operand in,
            Operand gradient,
            float[] weights,
            double[] ofWeights,
            double[] ofBiases,
            @Nullable Operand ofInput) {
        float[] centres = ofCells(means);
        float[] scales = ofCells(inverses);
        ChannelPasses.CellSums sums = passes.gradientSums(in, gradient, centres, scales);
        double[] slopes = new double[means.length];
        double[] offsets = new double[means.length];
        float[] cellWeights = new float[sets.length];
        double share = (double) means.length / sets.length / (double) passes.pixels();
        for (int cell = 0, channel = 0; cell < sets.length; cell++, channel = next(channel)) {
            double ofWeight = sums.second()[cell] - excess(sets[cell]) * sums.first()[cell];
            ofWeights[channel] += ofWeight;
            ofBiases[channel] += sums.first()[cell];
            cellWeights[cell] = weights[channel];
            slopes[sets[cell]] -= share * weights[channel] * ofWeight;
            offsets[sets[cell]] -= share * weights[channel] * sums.first()[cell];
        }
        for (int set = 0; set < means.length; set++) {
            offsets[set] -= excess(set) * slopes[set];
        }
        if (ofInput != null && measured) {
            passes.inputGradient(
                    in, gradient, centres, scales, cellWeights, ofCells(slopes), ofCells(offsets), ofInput);
        } else if (ofInput != null) {
            for (int cell = 0; cell < sets.length; cell++) {
                scales[cell] *= cellWeights[cell];
            }
            passes.affine(gradient, new float[sets.length], scales, new float[sets.length], ofInput);
        }
    }
}
