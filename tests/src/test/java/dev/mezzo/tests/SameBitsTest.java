package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.kernels.Threads;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SameBitsTest {
    /** Only a commit that says why its results differ may change this hash. */
    private static final int EXPECTED = -1390605456;

    private final int threads = Threads.count();

    @AfterEach
    void restoreThreads() {
        Threads.setCount(threads);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 5})
    void onAnyNumberOfThreads(int count) {
        Threads.setCount(count);
        assertThat(ShortRun.hash()).isEqualTo(EXPECTED);
    }

    @Tag("heavy")
    @ParameterizedTest
    @ValueSource(
            strings = {
                "-XX:MaxVectorSize=16",
                "-Dmezzo.internal.vectorBits=256",
                "-Dmezzo.internal.vectorBits=512",
                "-Dmezzo.internal.hotElements=0",
                "-XX:TieredStopAtLevel=1"
            })
    void atAnyVectorWidthAndWithoutC2(String flag) throws IOException {
        assertThat(Jvm.lastLine(ShortRun.class, flag)).isEqualTo(Integer.toString(EXPECTED));
    }

    @Test
    void whileOtherThreadsTrainTheirOwnModels() throws InterruptedException, ExecutionException {
        assertAllGive(6, EXPECTED, ShortRun::hash);
    }

    @Test
    @Tag("heavy")
    void whileOtherThreadsRunTheSameModel() throws InterruptedException, ExecutionException {
        Gpt model = new Gpt(ShortRun.SIZE, Generator.seeded(1));
        Tensor tokens = Generator.seeded(2).randint(0, ShortRun.SIZE.vocabulary(), 4, ShortRun.SIZE.context());
        Supplier<float[]> inference = () -> {
            try (var _ = MemoryScope.open();
                    var _ = Autocast.to(DType.BF16)) {
                return model.forward(tokens).toFloatArray();
            }
        };
        assertAllGive(32, inference.get(), inference::get);
    }

    @Test
    void afterTheCallerAndTheWorkersAreInterrupted() {
        Threads.setCount(3);
        assertThat(ShortRun.hash()).isEqualTo(EXPECTED);
        List<Thread> pool = Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("mezzo-"))
                .toList();
        pool.forEach(Thread::interrupt);
        Thread.currentThread().interrupt();
        int hash = ShortRun.hash();
        assertThat(Thread.interrupted()).isTrue();
        assertThat(hash).isEqualTo(EXPECTED);
        assertThat(pool).hasSizeGreaterThanOrEqualTo(3).allMatch(Thread::isAlive);
        assertThat(pool).as("threads that must not keep the JVM alive").allMatch(Thread::isDaemon);
    }

    @Test
    void withoutTheVectorModuleFirstUseNamesBothFlags() throws IOException {
        assertThat(Jvm.run(ShortRun.class).lines().findFirst().orElseThrow())
                .contains("--add-modules jdk.incubator.vector --enable-native-access=ALL-UNNAMED");
    }

    private static <T> void assertAllGive(int count, T expected, Callable<T> task)
            throws InterruptedException, ExecutionException {
        for (ExecutorService threads :
                List.of(Executors.newFixedThreadPool(count), Executors.newVirtualThreadPerTaskExecutor())) {
            try (threads) {
                for (Future<T> result : threads.invokeAll(Collections.nCopies(count, task))) {
                    assertThat(result.get()).isEqualTo(expected);
                }
            }
        }
    }
}
