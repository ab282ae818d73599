package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.core.Memory;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DataLoaderTest {
    private static final DataLoaderOptions FOURS = DataLoaderOptions.batchesOf(4);
    private static final DataLoaderOptions SHUFFLED = FOURS.withShuffle(true).withSeed(7);

    private final Set<Thread> workers = ConcurrentHashMap.newKeySet();
    private final Semaphore loaded = new Semaphore(0);
    private long live;

    @BeforeEach
    void noteMemory() {
        live = Memory.liveBytes();
    }

    @AfterEach
    void nothingRemains() throws InterruptedException {
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
        for (Thread worker : workers) {
            assertThat(worker.join(Duration.ofSeconds(5))).isTrue();
        }
    }

    /** An index, and a random number for an augmentation. */
    private List<Tensor> example(long index, Generator random) {
        workers.add(Thread.currentThread());
        List<Tensor> example = List.of(Tensor.scalar(index), Tensor.scalar(random.nextLong()));
        loaded.release();
        return example;
    }

    private DataLoader loader(long size, DataLoaderOptions options) {
        return DataLoader.of(size, this::example, options);
    }

    /** Returns one part of the examples in the next batches. */
    private static List<Long> take(DataLoader loader, long batches, int part) {
        List<Long> values = new ArrayList<>();
        for (long batch = 0; batch < batches; batch++) {
            try (var _ = MemoryScope.open()) {
                Arrays.stream(loader.next().get(part).toLongArray()).forEach(values::add);
            }
        }
        return values;
    }

    private List<Long> take(DataLoaderOptions options, int part) {
        try (DataLoader loader = loader(10, options)) {
            return take(loader, 9, part);
        }
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 10, 256, 257})
    void eachEpochHasEveryExampleOnce(long size) {
        try (DataLoader loader = loader(size, SHUFFLED)) {
            for (int epoch = 0; epoch < 2; epoch++) {
                assertThat(List.of(loader.epoch(), loader.batch())).containsExactly((long) epoch, 0L);
                assertThat(take(loader, loader.batchesPerEpoch(), 0).stream().sorted())
                        .isEqualTo(LongStream.range(0, size).boxed().toList());
            }
        }
    }

    @Test
    void everyOrderIsAsLikelyAsAnother() {
        try (DataLoader loader = loader(3, SHUFFLED)) {
            Map<List<Long>, Long> counts = Stream.generate(() -> take(loader, 1, 0))
                    .limit(600)
                    .collect(Collectors.groupingBy(Function.identity(), Collectors.counting()));
            // Four deviations either way.
            assertThat(counts.values())
                    .hasSize(6)
                    .allSatisfy(count -> assertThat(count).isBetween(64L, 136L));
        }
    }

    @Test
    void aHugeSourceIsShuffledWithoutATable() {
        try (DataLoader loader = loader(1L << 50, SHUFFLED)) {
            assertThat(take(loader, 5, 0))
                    .doesNotHaveDuplicates()
                    .allMatch(index -> index > 1L << 30 && index < 1L << 50);
        }
    }

    @Test
    void theLastBatchMayBeDropped() {
        assertThat(take(FOURS, 0)).startsWith(0L, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 0L);
        assertThat(take(FOURS.withDropLast(true), 0)).startsWith(0L, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 0L);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void batchesDependOnTheSeedAndNotOnTheWorkers(int part) {
        assertThat(take(SHUFFLED, part))
                .isEqualTo(take(SHUFFLED.withWorkers(0), part))
                .isEqualTo(take(SHUFFLED.withWorkers(5), part))
                .isNotEqualTo(take(SHUFFLED.withSeed(8), part));
    }

    @Test
    void eachExampleDrawsAnewEachEpochWhateverItsBatch() {
        assertThat(take(SHUFFLED, 1))
                .doesNotHaveDuplicates()
                .containsExactlyInAnyOrderElementsOf(take(SHUFFLED.withShuffle(false), 1));
    }

    @Test
    void aLoadedStateResumesInTheMiddleOfAnEpoch() {
        try (var _ = MemoryScope.open();
                DataLoader first = loader(10, SHUFFLED);
                DataLoader resumed = loader(10, SHUFFLED.withWorkers(3))) {
            take(first, 4, 1);
            take(resumed, 1, 1);
            resumed.loadState(first.state());
            assertThat(List.of(resumed.epoch(), resumed.batch())).containsExactly(1L, 1L);
            assertThat(resumed.settings()).isEqualTo(first.settings());
            assertThat(take(resumed, 5, 1)).isEqualTo(take(first, 5, 1));
        }
    }

    @Test
    void workersStayTwoBatchesAheadAndAnEarlyEndFreesThose() throws InterruptedException {
        try (DataLoader loader = loader(1000, FOURS.withWorkers(3))) {
            take(loader, 1, 0);
            assertThat(loaded.tryAcquire(4 * (1 + 2 * 3), 10, TimeUnit.SECONDS)).isTrue();
            assertThat(loaded.tryAcquire(50, TimeUnit.MILLISECONDS)).isFalse();
        }
    }

    @Test
    void aBatchGoesWithTheCallersScopeAndTheSourcesOwnTensorsStay() {
        try (var _ = MemoryScope.open()) {
            Tensor table = Tensor.arange(3);
            List<Tensor> batch;
            try (DataLoader loader = DataLoader.of(3, (index, _) -> index, _ -> List.of(table, table), FOURS);
                    var _ = MemoryScope.open()) {
                batch = loader.next();
                assertThat(batch.getLast().toLongArray()).containsExactly(0, 1, 2);
            }
            assertThatIllegalStateException().isThrownBy(batch.getFirst()::toLongArray);
            assertThat(table.toLongArray()).containsExactly(0, 1, 2);
        }
    }

    @Test
    void aWorkersExceptionArrivesAtItsBatch() {
        Error broken = new AssertionError("broken");
        DataLoader.Source<List<Tensor>> source = (index, random) -> {
            List<Tensor> example = example(index, random);
            return switch ((int) index) {
                case 6 -> throw broken;
                case 9 -> throw new IOException("no such image");
                case 13 -> List.of(Tensor.arange(2), Tensor.scalar(0L));
                default -> example;
            };
        };
        try (DataLoader loader = DataLoader.of(20, source, FOURS.withWorkers(2))) {
            assertThat(take(loader, 1, 0)).containsExactly(0L, 1L, 2L, 3L);
            assertThatThrownBy(loader::next).isSameAs(broken);
            assertThatThrownBy(loader::next)
                    .isInstanceOf(UncheckedIOException.class)
                    .hasMessageContainingAll("example 9", "no such image");
            assertThatIllegalArgumentException().isThrownBy(loader::next).withMessageContaining("[[2], []]");
            assertThat(take(loader, 1, 0)).containsExactly(16L, 17L, 18L, 19L);
        }
    }

    @Test
    void anInterruptEndsTheWaitAndThenABlockedWorker() {
        Thread caller = Thread.currentThread();
        DataLoader.Source<List<Tensor>> source = (index, random) -> {
            example(index, random);
            caller.interrupt();
            try {
                new CountDownLatch(1).await();
            } catch (InterruptedException _) {
                throw new InterruptedIOException();
            }
            throw new AssertionError();
        };
        try (DataLoader loader = DataLoader.of(20, source, FOURS)) {
            assertThatThrownBy(loader::next).isInstanceOf(CancellationException.class);
            assertThat(loader.batch()).isZero();
        } finally {
            assertThat(Thread.interrupted()).isTrue();
        }
    }

    @Test
    void misuseIsRefused() {
        assertThatIllegalArgumentException().isThrownBy(() -> loader(0, FOURS));
        assertThatIllegalArgumentException().isThrownBy(() -> loader(3, FOURS.withDropLast(true)));
        DataLoader loader = loader(3, FOURS);
        try (loader;
                var _ = MemoryScope.open()) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> loader.loadState(Map.of("position", Tensor.scalar(-1L))));
        }
        assertThatIllegalStateException().isThrownBy(loader::next);
    }
}
