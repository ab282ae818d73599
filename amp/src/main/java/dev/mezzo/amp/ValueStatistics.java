package dev.mezzo.amp;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.List;

/** Counts what the floating values of some tensors are like, and what low precision did to them. */
final class ValueStatistics {
    private static final int CHUNK = 1 << 16;

    private long values;
    private long nans;
    private long infinities;
    private long overflowed;
    private long flushed;
    private double largest;
    private double squaredError;
    private double squaredExact;

    private ValueStatistics() {}

    static ValueStatistics of(List<Tensor> tensors) {
        return of(tensors, tensors);
    }

    /** Compares each tensor with its counterpart in {@code exact}, which was computed without low precision. */
    static ValueStatistics of(List<Tensor> tensors, List<Tensor> exact) {
        ValueStatistics statistics = new ValueStatistics();
        for (int i = 0; i < tensors.size(); i++) {
            Tensor tensor = tensors.get(i);
            boolean comparable = i < exact.size() && exact.get(i).shape().equals(tensor.shape());
            if (tensor.dtype().isFloating()) {
                statistics.add(tensor, comparable ? exact.get(i) : tensor);
            }
        }
        return statistics;
    }

    private void add(Tensor tensor, Tensor exact) {
        try (var _ = MemoryScope.open()) {
            Tensor flat = tensor.reshape(tensor.numel());
            Tensor flatExact = exact.equals(tensor) ? flat : exact.reshape(tensor.numel());
            for (long from = 0; from < flat.numel(); from += CHUNK) {
                long to = Math.min(from + CHUNK, flat.numel());
                double[] got = flat.slice(0, from, to).toDoubleArray();
                add(
                        got,
                        exact.equals(tensor)
                                ? got
                                : flatExact.slice(0, from, to).toDoubleArray());
            }
        }
    }

    private void add(double[] got, double[] exact) {
        values += got.length;
        for (int i = 0; i < got.length; i++) {
            if (Double.isFinite(exact[i])) {
                largest = Math.max(largest, Math.abs(Double.isFinite(got[i]) ? got[i] : exact[i]));
                overflowed += Double.isFinite(got[i]) ? 0 : 1;
                flushed += got[i] == 0 && exact[i] != 0 ? 1 : 0;
            }
            if (Double.isFinite(exact[i]) && Double.isFinite(got[i])) {
                squaredError += (got[i] - exact[i]) * (got[i] - exact[i]);
                squaredExact += exact[i] * exact[i];
            }
            nans += Double.isNaN(got[i]) ? 1 : 0;
            infinities += Double.isInfinite(got[i]) ? 1 : 0;
        }
    }

    boolean hasNaN() {
        return nans > 0;
    }

    boolean hasInfinity() {
        return infinities > 0;
    }

    boolean hasOverflow() {
        return overflowed > 0;
    }

    Trace.Checks checks() {
        // Results that should all be zero have no digits to lose.
        double error = squaredExact == 0 ? 0 : Math.sqrt(squaredError / squaredExact);
        return new TraceChecks(values, largest, nans + infinities, overflowed, flushed, error);
    }
}
