package dev.mezzo.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.Memory;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.Map;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.lifecycle.BeforeTry;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;

class MemoryScopedTest {
    @MemoryScoped
    static class Planted {
        private Tensor prepared;

        @BeforeEach
        @BeforeTry
        void prepare() {
            prepared = Tensor.ones(4);
        }

        @Test
        void clean() {
            Linear layer = new Linear(4, 2, Generator.seeded(0));
            layer.forward(prepared).sum().backward();
            layer.free();
        }

        @Test
        void persists() {
            prepared.exp().persist();
        }

        @Test
        void dropsALayer() {
            new Linear(4, 2, Generator.seeded(0)).forward(prepared);
        }

        @Test
        void fails() {
            prepared.persist();
            throw new AssertionError("its own failure");
        }

        @Test
        @MemoryScoped(mayLeak = true)
        void excused() {
            prepared.persist();
        }

        @Property(tries = 20, seed = "1")
        void cleanTries(@ForAll @IntRange(max = 99) int size) {
            assertThat(Tensor.ones(size).sum().add(prepared.sum()).item()).isEqualTo(size + 4);
        }

        @Property(tries = 20, seed = "1")
        void leaksFromASize(@ForAll @IntRange(max = 8) int size) {
            if (size >= 5) {
                Tensor.ones(size).persist();
            }
        }

        @Nested
        class Inner {
            @Test
            void persistsInside() {
                prepared.persist();
            }
        }
    }

    /** Only the leak is at fault, and the garbage from before is larger and is collected meanwhile. */
    @MemoryScoped
    static class AfterGarbage {
        AfterGarbage() {
            var _ = Tensor.ones(1 << 16);
        }

        @Test
        void leaks() {
            Memory.trim();
            Tensor.ones(1).persist();
        }
    }

    @Test
    void eachTestAndTryHasAScopeAndFailsIfItLeaks() {
        Map<String, String> outcomes = Outcomes.of(Planted.class);
        assertThat(outcomes)
                .containsEntry("clean", "")
                .containsEntry("cleanTries", "")
                .containsEntry("excused", "")
                .containsEntry("fails", "its own failure");
        assertThat(outcomes.get("persists")).contains("leaks 16 bytes");
        assertThat(outcomes.get("persistsInside")).contains("leaks 16 bytes");
        assertThat(outcomes.get("dropsALayer")).contains("leaks 40 bytes");
        assertThat(outcomes.get("leaksFromASize")).contains("leaks 20 bytes");
    }

    @Test
    void earlierGarbageHidesNoLeak() {
        Memory.trim();
        assertThat(Outcomes.of(AfterGarbage.class).get("leaks")).contains("leaks 4 bytes");
    }
}
