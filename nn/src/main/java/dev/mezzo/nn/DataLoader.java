package dev.mezzo.nn;

import dev.mezzo.nn.internal.EpochPlan;
import dev.mezzo.nn.internal.Prefetcher;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.States;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;

/**
 * Loads batches from any source on other threads, one epoch after another without end. A batch depends only on the source,
 * the options and its position, and never on the number of workers. For one thread at a time.
 *
 * {@snippet :
 * try (DataLoader loader = DataLoader.of(size, source, DataLoaderOptions.batchesOf(64).withShuffle(true))) {
 *     while (loader.epoch() < 3) {
 *         try (var _ = MemoryScope.open()) {
 *             List<Tensor> batch = loader.next();
 *         }
 *     }
 * }
 * }
 *
 * <p>It is no {@code Iterable}, since a for-each loop would take each batch outside its step's memory scope.
 */
public final class DataLoader implements Stateful, AutoCloseable {
    /** Bounds sizes and positions, so that no sum of them overflows. */
    private static final long LIMIT = 1L << 60;

    /**
     * Loads one example. Several workers may call it at once, each in a memory scope that frees the tensors it makes.
     *
     * @param <E> the type of an example
     */
    @FunctionalInterface
    public interface Source<E> {
        /** Returns an example. The generator, for random augmentation, depends only on the seed, the epoch and the index. */
        E get(long index, Generator random) throws IOException;
    }

    /**
     * Joins examples into a batch, on the worker that loaded them: PyTorch's {@code collate_fn}.
     *
     * @param <E> the type of an example
     */
    @FunctionalInterface
    public interface Collator<E> {
        /** Returns the tensors of a batch, such as its inputs and its labels. */
        List<Tensor> collate(List<E> examples);
    }

    private final long size;
    private final DataLoaderOptions options;
    private final long batchesPerEpoch;
    private final Prefetcher.Job job;
    private Prefetcher prefetcher;
    private boolean closed;

    private <E> DataLoader(long size, Source<E> source, Collator<E> collator, DataLoaderOptions options) {
        long least = options.dropsLast ? options.batchSize : 1;
        if (size < least || size > LIMIT) {
            throw new IllegalArgumentException(
                    "DataLoader: the source has %d examples; these options need from %d to 2^60"
                            .formatted(size, least));
        }
        this.size = size;
        this.options = options;
        this.batchesPerEpoch = options.dropsLast ? size / options.batchSize : Math.ceilDiv(size, options.batchSize);
        this.job = (number, abandoned) -> collator.collate(examples(source, number, abandoned));
        this.prefetcher = new Prefetcher(job, 0, options.workers);
    }

    /**
     * Loads {@code size} examples that are each a list of tensors, such as an image and its label. A batch stacks each of
     * those along a new first dimension.
     */
    public static DataLoader of(long size, Source<List<Tensor>> source, DataLoaderOptions options) {
        return of(size, source, DataLoader::stack, options);
    }

    /** Loads {@code size} examples of any type, which the collator joins. Nothing is loaded before the first {@link #next}. */
    public static <E> DataLoader of(long size, Source<E> source, Collator<E> collator, DataLoaderOptions options) {
        Objects.requireNonNull(source, "DataLoader: the source is null");
        Objects.requireNonNull(collator, "DataLoader: the collator is null");
        return new DataLoader(size, source, collator, options);
    }

    private static List<Tensor> stack(List<List<Tensor>> examples) {
        List<?> shapes = shapes(examples.getFirst());
        for (List<Tensor> example : examples) {
            if (!shapes(example).equals(shapes)) {
                throw new IllegalArgumentException(
                        "DataLoader: two examples of a batch have the shapes %s and %s; make them equal, or pass a collator that pads"
                                .formatted(shapes, shapes(example)));
            }
        }
        return IntStream.range(0, shapes.size())
                .mapToObj(part -> Tensor.stack(
                        examples.stream().map(example -> example.get(part)).toList(), 0))
                .toList();
    }

    private static List<?> shapes(List<Tensor> example) {
        return example.stream().map(Tensor::shape).toList();
    }

    private <E> List<E> examples(Source<E> source, long number, BooleanSupplier abandoned) {
        EpochPlan plan = new EpochPlan(size, options.seed, number / batchesPerEpoch);
        long first = number % batchesPerEpoch * options.batchSize;
        List<E> examples = new ArrayList<>();
        for (long place = first; place < Math.min(first + options.batchSize, size); place++) {
            if (abandoned.getAsBoolean()) {
                throw new CancellationException();
            }
            long index = options.shuffles ? plan.shuffled(place) : place;
            try {
                examples.add(source.get(index, plan.generatorOf(index)));
            } catch (IOException e) {
                throw new UncheckedIOException(
                        "DataLoader: example %d cannot be read (%s); fix it, or leave it out".formatted(index, e), e);
            }
        }
        return examples;
    }

    /**
     * Returns the next batch, whose tensors belong to the caller's memory scope. If the source or the collator threw for this
     * batch, this throws the same exception, and a later call goes on with the batch after it.
     *
     * @throws UncheckedIOException if the source threw an {@code IOException}
     * @throws CancellationException if this thread is interrupted while it waits; it stays interrupted, and the batch is
     *     still the next
     */
    public List<Tensor> next() {
        requireOpen("next");
        return prefetcher.take();
    }

    private void requireOpen(String operation) {
        if (closed) {
            throw new IllegalStateException("%s: the DataLoader is closed; make another".formatted(operation));
        }
    }

    /** Returns the number of batches in an epoch. */
    public long batchesPerEpoch() {
        return batchesPerEpoch;
    }

    /** Returns the epoch of the next batch, counting from 0. */
    public long epoch() {
        return prefetcher.position() / batchesPerEpoch;
    }

    /** Returns the place of the next batch in its epoch, which is 0 when an epoch has just ended. */
    public long batch() {
        return prefetcher.position() % batchesPerEpoch;
    }

    /** Returns "position", the number of batches taken so far. Those that have only been prefetched do not count. */
    @Override
    public Map<String, Tensor> state() {
        return Map.of("position", Tensor.scalar(prefetcher.position()));
    }

    /** Returns all that decides the batches. The number of workers is no part of that. */
    @Override
    public Map<String, String> settings() {
        return Map.of(
                "examples", Long.toString(size),
                "batch size", Integer.toString(options.batchSize),
                "shuffle", Boolean.toString(options.shuffles),
                "seed", Long.toString(options.seed),
                "drop last", Boolean.toString(options.dropsLast));
    }

    /** Goes to a saved position, without loading the batches before it. */
    @Override
    public void loadState(Map<String, Tensor> state) {
        requireOpen("loadState");
        try (var _ = MemoryScope.open()) {
            Tensor loaded = Tensor.scalar(0L);
            States.copy(state, Map.of("position", loaded));
            long position = loaded.toLongArray()[0];
            if (position < 0 || position > LIMIT) {
                throw new IllegalArgumentException(
                        "loadState: a DataLoader's position is %d; load one from 0 to 2^60".formatted(position));
            }
            prefetcher.close();
            prefetcher = new Prefetcher(job, position, options.workers);
        }
    }

    /**
     * Lets each worker finish its present example, ends the threads, and frees the batches that were not taken. If this thread
     * is interrupted, so are the workers. Closing again does nothing.
     */
    @Override
    public void close() {
        closed = true;
        prefetcher.close();
    }
}
