package dev.mezzo.spark.internal;

import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import java.io.Serializable;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.rdd.InputFileBlockHolder;
import org.apache.spark.sql.catalyst.CatalystTypeConverters;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructField;
import org.jspecify.annotations.Nullable;
import scala.Function1;
import scala.jdk.javaapi.CollectionConverters;

/** The rows of a partition with a model's cells appended, a batch at a time. The first field of a row is the input. */
final class ScoredRows<M> implements Iterator<Object> {
    /** The function that Spark sends to the executors. */
    record OfPartition<M>(ModelSource source, Scorer<M> scorer, DataType input, List<StructField> added, int batchSize)
            implements Function1<scala.collection.Iterator<Object>, scala.collection.Iterator<Object>>, Serializable {
        @Override
        public scala.collection.Iterator<Object> apply(scala.collection.Iterator<Object> rows) {
            return CollectionConverters.asScala(new ScoredRows<>(this, rows));
        }
    }

    /** What {@code input_file_name()} and its kin report. Reading ahead moves it, so each row remembers its own. */
    private record FileBlock(String path, long start, long length) {
        static FileBlock current() {
            return new FileBlock(
                    InputFileBlockHolder.getInputFilePath().toString(),
                    InputFileBlockHolder.getStartOffset(),
                    InputFileBlockHolder.getLength());
        }

        void restore() {
            if (start >= 0) {
                InputFileBlockHolder.set(path, start, length);
            }
        }
    }

    private final OfPartition<M> stage;
    private final scala.collection.Iterator<Object> rows;
    private final Function1<Object, Object> toJava;
    private final List<Function1<Object, Object>> toCatalyst;
    private final Deque<InternalRow> ready = new ArrayDeque<>();
    private final Deque<FileBlock> blocks = new ArrayDeque<>();
    private @Nullable M model;

    private ScoredRows(OfPartition<M> stage, scala.collection.Iterator<Object> rows) {
        this.stage = stage;
        this.rows = rows;
        this.toJava = CatalystTypeConverters.createToScalaConverter(stage.input);
        this.toCatalyst = stage.added.stream()
                .map(column -> CatalystTypeConverters.createToCatalystConverter(column.dataType()))
                .toList();
    }

    @Override
    public boolean hasNext() {
        return !ready.isEmpty() || rows.hasNext();
    }

    @Override
    public Object next() {
        if (ready.isEmpty()) {
            scoreBatch();
        }
        blocks.remove().restore();
        return ready.remove();
    }

    private void scoreBatch() {
        List<InternalRow> batch = new ArrayList<>();
        while (batch.size() < stage.batchSize && rows.hasNext()) {
            // Spark reuses a row's memory for the next one.
            batch.add(((InternalRow) rows.next()).copy());
            blocks.add(FileBlock.current());
        }
        List<Object> values = batch.stream()
                .filter(row -> !row.isNullAt(0))
                .map(row -> toJava.apply(row.get(0, stage.input)))
                .map(value ->
                        value instanceof scala.collection.Seq<?> array ? CollectionConverters.asJava(array) : value)
                .toList();
        Iterator<List<Object>> results =
                values.isEmpty() ? Collections.emptyIterator() : score(values).iterator();
        for (InternalRow row : batch) {
            Object[] cells = new Object[toCatalyst.size()];
            if (!row.isNullAt(0)) {
                List<Object> result = results.next();
                Arrays.setAll(cells, i -> toCatalyst.get(i).apply(result.get(i)));
            }
            ready.add(new JoinedRow(row, new GenericInternalRow(cells)));
        }
    }

    private List<List<Object>> score(List<Object> values) {
        if (model == null) {
            model = ModelCache.borrow(
                    stage.source.cacheKey(), true, () -> stage.scorer.load(stage.source), stage.scorer::free);
        }
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            return stage.scorer.score(model, values);
        }
    }
}
