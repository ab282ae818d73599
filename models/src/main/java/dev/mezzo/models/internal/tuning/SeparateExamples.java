package dev.mezzo.models.internal.tuning;

import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Examples that each have a loss of their own: labelled texts, the windows of a text, or conversations.
 *
 * @param answers what the rows are to be taught, beyond their own tokens
 * @param targets how many terms a row adds to the loss
 * @param summedLoss the loss of some rows, added up over their targets
 * @param maxPlaces how many places, padding included, one pass may take
 */
public record SeparateExamples(
        Rows rows, List<long[]> answers, IntToLongFunction targets, Function<int[], Tensor> summedLoss, int maxPlaces)
        implements TrainingSet {
    @Override
    public int size() {
        return rows.size();
    }

    @Override
    public int truncated() {
        return rows.truncated();
    }

    @Override
    public Stream<long[]> contents() {
        return Stream.of(rows.ids(), rows.typeIds(), answers).flatMap(List::stream);
    }

    @Override
    public double backward(int[] batch, Passes passes) {
        double total = 0;
        long count = IntStream.of(batch).mapToLong(targets).sum();
        for (int[] part : rows.batches(batch, maxPlaces)) {
            try (var _ = MemoryScope.open()) {
                Tensor loss = passes.forward(() -> summedLoss.apply(part).div(count));
                passes.backward(loss);
                total += loss.item();
            }
        }
        return total;
    }
}
