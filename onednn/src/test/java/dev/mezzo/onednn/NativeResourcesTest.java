package dev.mezzo.onednn;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.Backend;
import dev.mezzo.kernels.Threads;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The memory and threads that the library takes, as Linux counts them. The pom fixes the heap's size. */
@EnabledOnOs(value = OS.LINUX, architectures = "amd64")
class NativeResourcesTest {
    private final int threads = Threads.count();

    @AfterEach
    void restore() {
        Threads.setCount(threads);
        Backend.choose(Backend.AUTO);
    }

    private static long residentMebibytes() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(line -> line.startsWith("VmRSS"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")) >> 10)
                .sum();
    }

    private static void multiplyShapes(int from, int to) {
        for (int i = from; i < to; i++) {
            // 7,919 is coprime to the count of shapes, so this visits each once, large and small alike.
            int shape = (int) (7919L * i % 10_000);
            long inner = 2L + shape / 500;
            try (var _ = MemoryScope.open()) {
                Tensor product = Tensor.ones(2 + shape % 20, inner).matmul(Tensor.ones(inner, 2 + shape / 20 % 25));
                assertThat(product.min().item()).isEqualTo((double) inner);
            }
        }
    }

    @Tag("heavy")
    @ParameterizedTest
    @EnumSource(names = {"JAVA", "ONEDNN"})
    void tenThousandShapesLeaveNativeMemoryFlat(Backend backend) throws IOException {
        Backend.choose(backend);
        multiplyShapes(0, 2000);
        long withFullCaches = residentMebibytes();
        multiplyShapes(2000, 10_000);
        assertThat(residentMebibytes() - withFullCaches).isLessThan(100);
    }

    /** A thread that OpenMP starts inherits its creator's name. */
    @Test
    void theLibraryStartsNoThreads() throws Exception {
        Backend.choose(Backend.ONEDNN);
        Threads.setCount(1);
        Callable<List<String>> multiplyAndList = () -> {
            try (var _ = MemoryScope.open()) {
                Tensor.ones(DType.F32, 512, 512).matmul(Tensor.ones(DType.F32, 512, 512));
            }
            try (Stream<Path> tasks = Files.list(Path.of("/proc/self/task"))) {
                return tasks.map(NativeResourcesTest::name).toList();
            }
        };
        FutureTask<List<String>> names = new FutureTask<>(multiplyAndList);
        Thread.ofPlatform().name("lone-caller").start(names);
        assertThat(names.get()).containsOnlyOnce("lone-caller");
    }

    private static String name(Path task) {
        try {
            return Files.readString(task.resolve("comm")).strip();
        } catch (IOException _) {
            return "a thread that has just ended";
        }
    }
}
