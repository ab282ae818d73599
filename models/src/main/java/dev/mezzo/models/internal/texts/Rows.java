package dev.mezzo.models.internal.texts;

import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Rows of token ids of any lengths.
 *
 * @param typeIds which text of a pair each token is from, or no rows if there are no pairs
 * @param truncated how many were cut to fit
 */
public record Rows(List<long[]> ids, List<long[]> typeIds, int truncated) {
    public Rows(List<long[]> ids, int truncated) {
        this(ids, List.of(), truncated);
    }

    public int size() {
        return ids.size();
    }

    /** Groups all the rows, as {@link #batches(int[], int)} does. */
    public List<int[]> batches(int maxPlaces) {
        return batches(IntStream.range(0, size()).toArray(), maxPlaces);
    }

    /** Groups rows of like length, so that each group has at most {@code maxPlaces} with its padding, or is one row. */
    public List<int[]> batches(int[] chosen, int maxPlaces) {
        int[] longestFirst = IntStream.of(chosen)
                .boxed()
                .sorted(Comparator.comparingInt(row -> -ids.get(row).length))
                .mapToInt(Integer::intValue)
                .toArray();
        List<int[]> batches = new ArrayList<>();
        int first = 0;
        while (first < longestFirst.length) {
            int end =
                    Math.min(first + Math.max(1, maxPlaces / ids.get(longestFirst[first]).length), longestFirst.length);
            batches.add(Arrays.copyOfRange(longestFirst, first, end));
            first = end;
        }
        return batches;
    }

    /** Pads a group on the right. */
    public Inputs inputs(int[] batch) {
        Tensor padded = padded(ids, batch);
        Tensor lengths = Tensor.of(
                IntStream.of(batch).mapToLong(row -> ids.get(row).length).toArray(), batch.length, 1);
        return new Inputs(
                padded,
                Tensor.arange(padded.size(1)).lt(lengths),
                typeIds.isEmpty() ? null : padded(typeIds, batch),
                List.of());
    }

    /** Stacks some of the rows, with zeros on the right of the shorter ones. */
    public static Tensor padded(List<long[]> rows, int[] batch) {
        int length = IntStream.of(batch).map(row -> rows.get(row).length).max().orElseThrow();
        long[] padded = new long[batch.length * length];
        for (int i = 0; i < batch.length; i++) {
            long[] row = rows.get(batch[i]);
            System.arraycopy(row, 0, padded, i * length, row.length);
        }
        return Tensor.of(padded, batch.length, length);
    }
}
