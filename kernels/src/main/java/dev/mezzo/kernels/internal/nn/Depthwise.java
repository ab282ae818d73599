package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.simd.Domain.FLOAT;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.matmul.Matrix;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.reduce.Sums;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import jdk.incubator.vector.FloatVector;

/**
 * Convolution in which each filter sees one channel, as sums of shifted planes. The operands are as in
 * {@link Convolution}. Output rows are worked out as wide as the plane's, and their surplus is dropped.
 */
final class Depthwise {
    private final Convolution plan;
    private final Workspace space;
    private final Planes planes;
    private final int length;
    private final long tile;
    private final long weights;

    /** The wide rows of one output channel, with a phase's length of zeros on either side. */
    private final long wide;

    Depthwise(Convolution plan, Workspace space) {
        this.plan = plan;
        this.space = space;
        planes = new Planes(plan.down(), plan.across(), 1, space);
        length = (plan.down().outputs() - 1) * planes.width + plan.across().outputs();
        tile = space.floats(Math.max(plan.positions(), planes.phaseLength) + 4L * LANES);
        weights = space.floats(plan.weights() + 1);
        long bytes = 4L * (2L * planes.phaseLength + 128);
        wide = space.take(bytes) + 4L * planes.phaseLength;
        Raw.zero(wide - 4L * planes.phaseLength, bytes);
    }

    /** An item is one channel of one image. */
    void forward(Operand images, Operand filters, Operand result, long item) {
        planes.read(images, item, 0);
        for (int output = 0; output < plan.outputs(); output++) {
            long filter = filter(filters, item, output);
            weigh(wide, planes.plane(0), planes.taps, filter, Raw.getFloat(filter, plan.weights()), length);
            long index = (item * plan.outputs() + output) * plan.positions();
            long target = result.target(FLOAT, index, plan.positions(), tile);
            Runs.copy(
                    wide, 4L * planes.width, target, 4L * columns(), plan.down().outputs(), 4 * columns());
            result.write(FLOAT, index, plan.positions(), target, space);
        }
    }

    /** Returns the weights that pass over each phase, with where in the wide rows each finds its first gradient. */
    List<Phase> phases() {
        long bytes = 4L * planes.phaseLength;
        return IntStream.range(0, planes.taps.length)
                .boxed()
                .collect(Collectors.groupingBy(
                        tap -> planes.taps[tap] / bytes * bytes, TreeMap::new, Collectors.toList()))
                .entrySet()
                .stream()
                .map(phase -> new Phase(
                        phase.getKey(),
                        phase.getValue(),
                        phase.getValue().stream()
                                .mapToLong(tap -> phase.getKey() - planes.taps[tap])
                                .toArray()))
                .toList();
    }

    @SuppressWarnings("ArrayRecordComponent") // Never compared or hashed.
    record Phase(long start, List<Integer> taps, long[] shifts) {}

    void imageGradient(Operand ofResult, Operand filters, Operand ofImages, long item, List<Phase> phases) {
        for (int output = 0; output < plan.outputs(); output++) {
            widen(ofResult, item, output);
            long filter = filter(filters, item, output);
            for (Phase phase : phases) {
                for (int i = 0; i < phase.shifts.length; i++) {
                    Raw.setFloat(weights, i, Raw.getFloat(filter, phase.taps.get(i)));
                }
                weigh(tile, wide, phase.shifts, weights, 0, planes.phaseLength);
                long sums = planes.plane(0) + phase.start;
                if (output > 0) {
                    Vectors.add(tile, tile, sums, planes.phaseLength);
                }
                Raw.copy(tile, sums, 4L * planes.phaseLength);
            }
        }
        planes.write(ofImages, item, 0);
    }

    /** Adds to a matrix that has a row for each weight and one for the bias, and a column for each output. */
    void addFilterGradient(Operand ofResult, Operand images, long item, Matrix sums) {
        planes.read(images, item, 0);
        int padded = Simd.roundUp(length, 32);
        for (int output = 0; output < plan.outputs(); output++) {
            widen(ofResult, item, output);
            for (int tap = 0; tap <= planes.taps.length; tap++) {
                float sum = tap < planes.taps.length
                        ? Sums.ofProducts(wide, planes.plane(0) + planes.taps[tap], padded)
                        : Sums.of(wide, padded);
                Raw.setFloat(sums.row(tap), output, Raw.getFloat(sums.row(tap), output) + sum);
            }
        }
    }

    private int columns() {
        return plan.across().outputs();
    }

    private long filter(Operand filters, long item, int output) {
        return filters.address((item % plan.groups() * plan.outputs() + output) * (plan.weights() + 1));
    }

    private void widen(Operand ofResult, long item, int output) {
        long values = ofResult.read(
                FLOAT, (item * plan.outputs() + output) * plan.positions(), plan.positions(), tile, space);
        Runs.copy(values, 4L * columns(), wide, 4L * planes.width, plan.down().outputs(), 4 * columns());
    }

    /** Writes a sum of multiples of a run at several shifts, in bytes. It writes up to four whole vectors. */
    private static void weigh(long out, long run, long[] shifts, long factors, float start, int n) {
        for (int i = 0; i < n; i += 4 * LANES) {
            FloatVector a = splat(start);
            FloatVector b = a;
            FloatVector c = a;
            FloatVector d = a;
            for (int tap = 0; tap < shifts.length; tap++) {
                long values = run + shifts[tap] + 4L * i;
                FloatVector factor = splat(Raw.getFloat(factors, tap));
                a = load(values, 0).fma(factor, a);
                b = load(values, LANES).fma(factor, b);
                c = load(values, 2 * LANES).fma(factor, c);
                d = load(values, 3 * LANES).fma(factor, d);
            }
            store(out, i, a);
            store(out, i + LANES, b);
            store(out, i + 2 * LANES, c);
            store(out, i + 3 * LANES, d);
        }
    }
}
