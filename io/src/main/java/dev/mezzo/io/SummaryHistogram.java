package dev.mezzo.io;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.function.Supplier;
import java.util.stream.DoubleStream;

/** Counts a tensor's finite values into TensorBoard's {@code HistogramProto}. */
final class SummaryHistogram {
    private static final int BUCKETS = 30;
    private static final int VALUES_AT_ONCE = 1 << 16;

    private static final int MIN = 1;
    private static final int MAX = 2;
    private static final int COUNT = 3;
    private static final int SUM = 4;
    private static final int SUM_OF_SQUARES = 5;
    private static final int UPPER_LIMITS = 6;
    private static final int COUNTS = 7;

    private SummaryHistogram() {}

    static Protobuf of(Tensor tensor) {
        try (var _ = MemoryScope.open()) {
            Tensor flat = tensor.detach().reshape(tensor.numel());
            return of(() -> flat.split(VALUES_AT_ONCE, 0).stream()
                    .flatMapToDouble(part -> DoubleStream.of(part.toDoubleArray()))
                    .filter(Double::isFinite));
        }
    }

    private static Protobuf of(Supplier<DoubleStream> values) {
        DoubleSummaryStatistics all = values.get().summaryStatistics();
        if (all.getCount() == 0) {
            return new Protobuf();
        }
        double min = all.getMin();
        double max = all.getMax();
        double[] limits = new double[min == max ? 1 : BUCKETS];
        // The span itself may overflow.
        double width = max / BUCKETS - min / BUCKETS;
        for (int i = 0; i < limits.length; i++) {
            limits[i] = i == limits.length - 1 ? max : Math.min(Math.fma(i + 1, width, min), max);
        }
        double[] counts = new double[limits.length];
        double[] squares = {0};
        values.get().forEach(value -> {
            // As in NumPy, a value on a limit belongs to the bucket above it.
            int found = Arrays.binarySearch(limits, value + 0.0);
            counts[Math.min(Math.abs(found + 1), counts.length - 1)]++;
            squares[0] += value * value;
        });
        return new Protobuf()
                .float64(MIN, min)
                .float64(MAX, max)
                .float64(COUNT, (double) all.getCount())
                .float64(SUM, all.getSum())
                .float64(SUM_OF_SQUARES, squares[0])
                .packed(UPPER_LIMITS, limits)
                .packed(COUNTS, counts);
    }
}
