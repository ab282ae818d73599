package dev.mezzo.kernels.internal.nn;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.load;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.store;

import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.FloatFormat;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.reduce.Finite;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Vectors;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import jdk.incubator.vector.FloatVector;
import org.jspecify.annotations.Nullable;

/**
 * An optimizer's rule, applied to a parameter and its state in one pass over memory. The gradient is finite, and so are
 * the results: what would overflow stops at the end of its range.
 */
public sealed interface Update {
    /** Updates {@code n} elements in place. {@code state} holds the address of each of the rule's state tensors, and {@code limit} is the largest weight that the parameter's dtype holds. */
    void floats(long weight, long gradient, long[] state, float limit, int n);

    /** As {@link #floats}, in f64. */
    void doubles(long weight, long gradient, long[] state, int n);

    /**
     * Steps a parameter. The state has the dtype of the parameter's domain. A {@code residue} carries what rounding to
     * a narrow parameter lost into the next step; the weight is then rounded to nearest, and {@code rounding} is the residue's.
     */
    default void apply(
            Operand weight, Operand gradient, List<StateBuffer> state, @Nullable Operand residue, Rounding rounding) {
        Domain domain = Domain.of(weight.dtype());
        float limit = Promotion.isHalf(weight.dtype())
                ? FloatFormat.of(weight.dtype()).largest()
                : Float.MAX_VALUE;
        Workers.splitTiles(weight.count(), 2, (from, to, space) -> {
            StateBuffer.Editor weights = StateBuffer.plain(weight).open(domain, space);
            long tile = space.tile(domain);
            List<StateBuffer.Editor> editors =
                    state.stream().map(kept -> kept.open(domain, space)).toList();
            long[] values = new long[state.size()];
            for (long index = from; index < to; index += TILE) {
                int n = (int) Math.min(TILE, to - index);
                long w = weights.read(index, n);
                if (residue != null) {
                    Vectors.add(w, w, residue.read(domain, index, n, tile, space), n);
                }
                for (int i = 0; i < values.length; i++) {
                    values[i] = editors.get(i).read(index, n);
                }
                long g = gradient.read(domain, index, n, tile, space);
                if (domain == Domain.FLOAT) {
                    floats(w, g, values, limit, n);
                } else {
                    doubles(w, g, values, n);
                }
                for (int i = 0; i < values.length; i++) {
                    editors.get(i).write(index, n, values[i]);
                }
                weight.write(domain, index, n, w, residue == null ? rounding : Rounding.NEAREST_EVEN, space);
                if (residue != null) {
                    Vectors.sub(w, w, weight.read(domain, index, n, tile, space), n);
                    residue.write(domain, index, n, w, rounding, space);
                }
            }
        });
    }

    private static double within(double value, double bound) {
        return Math.abs(value) <= bound ? value : Math.copySign(bound, value);
    }

    /** Writes {@code gradient / scale}, and tells whether all of it is finite. */
    static boolean unscale(Operand gradient, double scale, Operand out) {
        Domain domain = Domain.of(out.dtype());
        AtomicBoolean finite = new AtomicBoolean(true);
        Workers.splitTiles(out.count(), 2, (from, to, space) -> {
            long tile = space.tile(domain);
            for (long index = from; index < to; index += TILE) {
                int n = (int) Math.min(TILE, to - index);
                long scaled = gradient.read(domain, index, n, tile, space);
                long target = out.target(domain, index, n, tile);
                if (domain == Domain.FLOAT) {
                    Vectors.scale(target, scaled, (float) (1 / scale), n);
                } else {
                    for (int i = 0; i < n; i++) {
                        Raw.setDouble(target, i, Raw.getDouble(scaled, i) / scale);
                    }
                }
                if (!Finite.all(domain, target, n)) {
                    finite.set(false);
                }
                out.write(domain, index, n, target, space);
            }
        });
        return finite.get();
    }

    /**
     * Adam's {@code step}th step, counted from 1; the state is the two moments. {@code penalty} adds a multiple of the
     * weight to the gradient, and {@code decay} shrinks the weight apart from it, as AdamW does.
     */
    record Adam(
            double stepSize, double beta1, double beta2, double correction, double epsilon, double penalty, double kept)
            implements Update {
        /** The square of a gradient fits f32 between these. Adam's step does not grow with the gradient, so a limit costs nothing. */
        private static final float LEAST_ROOT = 0x1p-63f;

        private static final float LARGEST_ROOT = 0x1p63f;

        /** The same in f64. */
        private static final double WIDE_LEAST_ROOT = 0x1p-511;

        private static final double WIDE_LARGEST_ROOT = 0x1p511;

        public static Adam of(
                long step, double rate, double beta1, double beta2, double epsilon, double penalty, double decay) {
            double stepSize = rate / (1 - StrictMath.pow(beta1, (double) step));
            double correction = 1 / Math.sqrt(1 - StrictMath.pow(beta2, (double) step));
            return new Adam(stepSize, beta1, beta2, correction, epsilon, penalty, 1 - rate * decay);
        }

        @Override
        public void floats(long weight, long gradient, long[] state, float limit, int n) {
            long first = state[0];
            long second = state[1];
            float penalty = (float) this.penalty;
            float gain1 = (float) (1 - beta1);
            float gain2 = (float) (1 - beta2);
            float beta2 = (float) this.beta2;
            float correction = (float) this.correction;
            float epsilon = Math.max((float) this.epsilon, LEAST_ROOT);
            float descent = (float) -stepSize;
            float kept = (float) this.kept;
            for (int i = 0; i < n; i += LANES) {
                FloatVector w = load(weight, i);
                FloatVector g = Vectors.within(w.fma(splat(penalty), load(gradient, i)), LARGEST_ROOT);
                FloatVector m = load(first, i);
                m = g.sub(m).fma(splat(gain1), m);
                FloatVector v = g.mul(gain2).fma(g, load(second, i).mul(beta2));
                store(first, i, m);
                store(second, i, v);
                FloatVector direction = m.div(v.sqrt().fma(correction, epsilon));
                store(weight, i, Vectors.within(direction.fma(splat(descent), w.mul(kept)), limit));
            }
        }

        @Override
        public void doubles(long weight, long gradient, long[] state, int n) {
            for (int i = 0; i < n; i++) {
                double w = Raw.getDouble(weight, i);
                double g = within(Raw.getDouble(gradient, i) + penalty * w, WIDE_LARGEST_ROOT);
                double m = beta1 * Raw.getDouble(state[0], i) + (1 - beta1) * g;
                double v = beta2 * Raw.getDouble(state[1], i) + (1 - beta2) * g * g;
                Raw.setDouble(state[0], i, m);
                Raw.setDouble(state[1], i, v);
                double spread = Math.sqrt(v) * correction + Math.max(epsilon, WIDE_LEAST_ROOT);
                Raw.setDouble(weight, i, within(w * kept - stepSize * m / spread, Double.MAX_VALUE));
            }
        }
    }

    /** Gradient descent; the state is the velocity, or nothing when there is no momentum. */
    record Sgd(double rate, double momentum, double penalty, boolean nesterov) implements Update {
        @Override
        public void floats(long weight, long gradient, long[] state, float limit, int n) {
            float penalty = (float) this.penalty;
            float momentum = (float) this.momentum;
            float descent = (float) -rate;
            if (state.length == 0) {
                for (int i = 0; i < n; i += LANES) {
                    FloatVector w = load(weight, i);
                    FloatVector g = Vectors.within(w.fma(splat(penalty), load(gradient, i)), Float.MAX_VALUE);
                    store(weight, i, Vectors.within(g.fma(splat(descent), w), limit));
                }
                return;
            }
            long velocity = state[0];
            float ofGradient = nesterov ? 1 : 0;
            float ofVelocity = nesterov ? momentum : 1;
            for (int i = 0; i < n; i += LANES) {
                FloatVector w = load(weight, i);
                FloatVector g = Vectors.within(w.fma(splat(penalty), load(gradient, i)), Float.MAX_VALUE);
                FloatVector v = Vectors.within(load(velocity, i).fma(splat(momentum), g), Float.MAX_VALUE);
                store(velocity, i, v);
                FloatVector direction = Vectors.within(v.fma(splat(ofVelocity), g.mul(ofGradient)), Float.MAX_VALUE);
                store(weight, i, Vectors.within(direction.fma(splat(descent), w), limit));
            }
        }

        @Override
        public void doubles(long weight, long gradient, long[] state, int n) {
            for (int i = 0; i < n; i++) {
                double w = Raw.getDouble(weight, i);
                double direction = Raw.getDouble(gradient, i) + penalty * w;
                if (state.length > 0) {
                    double v = within(momentum * Raw.getDouble(state[0], i) + direction, Double.MAX_VALUE);
                    Raw.setDouble(state[0], i, v);
                    direction = nesterov ? direction + momentum * v : v;
                }
                Raw.setDouble(weight, i, within(w - rate * within(direction, Double.MAX_VALUE), Double.MAX_VALUE));
            }
        }
    }

    /** Stores weights that a user's rule has worked out, and that come in place of the gradient. */
    record Assign() implements Update {
        @Override
        public void floats(long weight, long gradient, long[] state, float limit, int n) {
            for (int i = 0; i < n; i += LANES) {
                store(weight, i, Vectors.within(load(gradient, i), limit));
            }
        }

        @Override
        public void doubles(long weight, long gradient, long[] state, int n) {
            Raw.copy(gradient, weight, 8L * n);
        }
    }
}
