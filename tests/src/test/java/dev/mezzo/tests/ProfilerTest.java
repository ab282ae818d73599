package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Trace;
import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.kernels.Backend;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.Sequential;
import dev.mezzo.nn.Sgd;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Profiler;
import dev.mezzo.tensor.Profiler.Allocation;
import dev.mezzo.tensor.Profiler.Entry;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class ProfilerTest {
    private final MemoryScope scope = MemoryScope.open();
    private final Generator random = Generator.seeded(0);

    @AfterEach
    void closeScope() {
        scope.close();
    }

    private static Profiler profile(Runnable code) {
        try (Profiler profiler = Profiler.open()) {
            code.run();
            return profiler;
        }
    }

    @Test
    void eachLayersProductsAreCountedInBothDirections() {
        Layer model = new Sequential(new Linear(8, 16, random), Activation.relu(), new Linear(16, 4, random));
        Tensor x = random.randn(5, 8);
        Profiler profiler = profile(() -> {
            try (var _ = Autocast.to(DType.BF16)) {
                model.forward(x).sum().backward();
            }
            new Sgd(model.parameters(), 0.1).step();
        });
        assertThat(profiler.entries())
                .filteredOn(entry -> entry.multiplyAdds() > 0)
                .allMatch(entry -> entry.dtype().equals(Optional.of(DType.BF16)))
                .allMatch(entry -> entry.backend().equals(Optional.of(Backend.serving(DType.BF16))))
                .extracting(Entry::layer, Entry::backward, Entry::multiplyAdds)
                .containsExactlyInAnyOrder(
                        tuple("0", false, 5L * 8 * 16),
                        tuple("0", true, 5L * 8 * 16),
                        tuple("2", false, 5L * 16 * 4),
                        tuple("2", true, 2 * 5L * 16 * 4));
        assertThat(profiler.entries())
                .extracting(Entry::operation, Entry::layer, Entry::calls)
                .contains(tuple("step", "", 4L), tuple("(accumulate)", "2", 1L), tuple("(graph walk)", "", 1L));
        assertThat(profiler.entries())
                .filteredOn(entry -> entry.operation().equals("relu") && !entry.backward())
                .extracting(Entry::bytes)
                .containsExactly(2 * 2L * 5 * 16);
        assertThat(profiler.table(2)).contains("others)", "(between operations)", "MiB at the peak");
        model.free();
    }

    private static List<Long> multiplyAdds(Supplier<Tensor> code) {
        List<Entry> entries = profile(() -> code.get().sum().backward()).entries();
        return List.of(false, true).stream()
                .map(backward -> entries.stream()
                        .filter(entry -> entry.backward() == backward)
                        .mapToLong(Entry::multiplyAdds)
                        .sum())
                .toList();
    }

    @Test
    void anOperationHasTheProductsInsideItOnce() {
        Tensor a = random.randn(3, 4).requiresGrad(true);
        Tensor b = random.randn(4, 5).requiresGrad(true);
        assertThat(multiplyAdds(() -> Tensor.einsum("ij,jk->ik", a, b))).containsExactly(60L, 120L);
        assertThat(multiplyAdds(() -> Operation.named("mine")
                        .apply(
                                call -> {
                                    Tensor right = call.argument(1);
                                    call.gradient(0, dy -> dy.matmul(right.transpose(0, 1)), right);
                                    return call.argument(0).matmul(right);
                                },
                                a,
                                b.detach())))
                .containsExactly(60L, 60L);
        Tensor filters = random.randn(4, 2, 3).requiresGrad(true);
        assertThat(multiplyAdds(() -> random.randn(1, 2, 7).conv1d(filters, null, ConvOptions.DEFAULT)))
                .containsExactly(4L * 5 * 6, 4L * 5 * 6);
    }

    @Test
    void timeGoesToTheOperationThatTookIt() {
        Duration pause = Duration.ofMillis(30);
        Profiler profiler = profile(() -> Operation.named("slow")
                .apply(
                        call -> {
                            for (long end = System.nanoTime() + pause.toNanos(); System.nanoTime() - end < 0; ) {
                                Thread.onSpinWait();
                            }
                            return call.argument(0).neg();
                        },
                        Tensor.ones(1)));
        assertThat(profiler.entries()).extracting(Entry::operation).containsExactly("slow");
        assertThat(profiler.entries().getFirst().time()).isBetween(pause, profiler.elapsed());
        assertThat(profiler.elapsed()).isEqualTo(profiler.elapsed());
    }

    @Test
    void thePeakIsSplitByWhatAllocatedIt() {
        Tensor x = Tensor.ones(1000);
        Memory.trim();
        long before = Memory.liveBytes();
        Profiler profiler = profile(() -> {
            x.neg().free();
            Tensor first = x.exp();
            Tensor.cat(List.of(x, first), 0).free();
            first.free();
            x.abs();
        });
        assertThat(profiler.peak())
                .extracting(Allocation::operation, Allocation::bytes)
                .containsExactlyInAnyOrder(
                        tuple("cat", 8000L), tuple("exp", 4000L), tuple("(before the profile)", before));
    }

    @Test
    void theTimelineIsJsonWhateverTheNamesAndATraceHidesNothing() throws IOException {
        String name = "a \"b\" \\ \n é";
        Tensor x = Tensor.ones(1 << 13);
        Profiler profiler = profile(() -> {
            try (Trace trace = Trace.withChecks()) {
                Operation.named(name).apply(call -> call.argument(0).neg(), x);
                Fusion.run(x::exp);
                assertThat(trace.entries()).hasSize(2);
            }
        });
        List<JsonNode> calls = new ObjectMapper()
                .readTree(profiler.chromeTrace())
                .get("traceEvents")
                .valueStream()
                .filter(event -> event.get("ph").asText().equals("X"))
                .toList();
        assertThat(calls).extracting(call -> call.get("name").asText()).containsExactly(name, "exp", "(fused pass)");
        assertThat(calls.get(0).get("ts").asDouble() + calls.get(0).get("dur").asDouble())
                .isLessThanOrEqualTo(calls.get(1).get("ts").asDouble());
    }
}
