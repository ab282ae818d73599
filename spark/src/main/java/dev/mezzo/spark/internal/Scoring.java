package dev.mezzo.spark.internal;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.api.java.function.MapPartitionsFunction;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.jspecify.annotations.Nullable;

/** Adds a model's columns to the rows of a partition, a batch at a time and only as they are asked for. */
public record Scoring(ModelSource source, Loader loader, int input, int added, int batchSize)
        implements MapPartitionsFunction<Row, Row> {
    /** Runs on an executor, once for all its tasks. */
    public interface Loader extends Serializable {
        Scorer load(ModelSource source) throws Exception;
    }

    @Override
    public Iterator<Row> call(Iterator<Row> rows) throws Exception {
        if (!rows.hasNext()) {
            return rows;
        }
        Scorer scorer = Residents.borrow(source.key(), true, Scorer.class, () -> loader.load(source));
        Policy policy = source.policy();
        return new Iterator<>() {
            private Iterator<Row> batch = Collections.emptyIterator();

            @Override
            public boolean hasNext() {
                return batch.hasNext() || rows.hasNext();
            }

            @Override
            public Row next() {
                if (!batch.hasNext()) {
                    List<Row> taken = new ArrayList<>();
                    while (taken.size() < batchSize && rows.hasNext()) {
                        taken.add(rows.next());
                    }
                    batch = scored(taken, scorer, policy).iterator();
                }
                return batch.next();
            }
        };
    }

    private List<Row> scored(List<Row> rows, Scorer scorer, Policy policy) {
        List<Object> values = rows.stream()
                .filter(row -> !row.isNullAt(input))
                .map(row -> row.get(input) instanceof scala.collection.Seq<?> ? row.getList(input) : row.get(input))
                .toList();
        try (var _ = MemoryScope.open();
                var _ = Autograd.off();
                var _ = Autocast.to(policy)) {
            Iterator<List<Object>> cells = values.isEmpty()
                    ? Collections.emptyIterator()
                    : scorer.cells().apply(values).iterator();
            List<Row> scored = new ArrayList<>();
            for (Row row : rows) {
                @Nullable Object[] all = new Object[row.size() + added];
                IntStream.range(0, row.size()).forEach(i -> all[i] = row.get(i));
                if (!row.isNullAt(input)) {
                    System.arraycopy(cells.next().toArray(), 0, all, row.size(), added);
                }
                scored.add(RowFactory.create(all));
            }
            return scored;
        }
    }
}
