package dev.mezzo.nn.internal;

import dev.mezzo.tensor.Tensor;
import java.util.LongSummaryStatistics;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Where each sequence of a padded batch ends. Its tensors belong to the memory scope in which it was made. */
public final class SequenceLengths {
    private final long[] lengths;

    /** [steps, batch, 1], true past a sequence's end. Null if no sequence ends early. */
    private final @Nullable Tensor padding;

    /** Without lengths, every sequence has all the steps. */
    public SequenceLengths(String operation, @Nullable Tensor lengths, long batch, long steps) {
        long shortest = lengths == null ? steps : shortest(operation, lengths, batch, steps);
        this.lengths =
                lengths == null ? LongStream.generate(() -> steps).limit(batch).toArray() : lengths.toLongArray();
        this.padding = lengths == null || shortest == steps
                ? null
                : Tensor.arange(steps).reshape(steps, 1, 1).ge(lengths.reshape(batch, 1));
    }

    private static long shortest(String operation, Tensor lengths, long batch, long steps) {
        if (!lengths.dtype().isInteger() || lengths.rank() > 1 || lengths.numel() != batch) {
            throw new IllegalArgumentException("%s: the lengths are %s of shape %s; pass integers of shape [%d]"
                    .formatted(operation, lengths.dtype(), lengths.shape(), batch));
        }
        LongSummaryStatistics range = LongStream.of(lengths.toLongArray()).summaryStatistics();
        if (range.getMin() < 0 || range.getMax() > steps) {
            throw new IllegalArgumentException(
                    "%s: the lengths run from %d to %d; pass ones from 0 to the input's %d steps"
                            .formatted(operation, range.getMin(), range.getMax(), steps));
        }
        return Math.min(range.getMin(), steps);
    }

    /** Zeroes [steps, batch, width] past each end. Even unused, a NaN there would reach the weights' gradients. */
    public Tensor zeroPadding(Tensor sequences) {
        return padding == null ? sequences : sequences.maskedFill(padding, 0);
    }

    public long[] lengths() {
        return lengths.clone();
    }
}
