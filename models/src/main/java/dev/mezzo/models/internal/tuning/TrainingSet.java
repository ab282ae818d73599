package dev.mezzo.models.internal.tuning;

import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.tensor.Tensor;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * The examples of a run.
 *
 * @param labels the index of each row's label, if they have labels
 * @param summedLoss the loss of some rows, added up over their targets
 * @param maxPlaces how many places, padding included, one pass may take
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared or hashed.
public record TrainingSet(Rows rows, long[] labels, Function<int[], Tensor> summedLoss, int maxPlaces) {
    /** Counts what the loss of some rows is added up over: their labels, or else the tokens that they predict. */
    public long targets(int[] batch) {
        return labels.length > 0
                ? batch.length
                : IntStream.of(batch)
                        .mapToLong(row -> rows.ids().get(row).length - 1)
                        .sum();
    }
}
