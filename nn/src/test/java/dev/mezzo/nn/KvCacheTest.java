package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class KvCacheTest {
    /** A positive number appends so many positions, and any other cuts so many off. */
    @Property(tries = 60, seed = "14")
    void holdsWhatAListWouldAfterAnyAppendsAndCuts(@ForAll List<@IntRange(min = -9, max = 20) Integer> changes) {
        List<Float> expected = new ArrayList<>();
        float next = 0;
        try (var cache = new KvCache();
                var _ = MemoryScope.open()) {
            for (int change : changes) {
                if (change <= 0) {
                    expected.subList(Math.max(expected.size() + change, 0), expected.size())
                            .clear();
                    cache.truncate(expected.size());
                    continue;
                }
                float[] added = new float[change];
                for (int i = 0; i < change; i++) {
                    added[i] = ++next;
                    expected.add(next);
                }
                Tensor keys = Tensor.of(added, 1, change, 1).expand(2, change, 3);
                List<Tensor> seen = cache.append(keys, keys.neg());
                assertThat(cache.length()).isEqualTo(expected.size());
                assertThat(seen.get(0).select(0, 1).select(1, 2).toFloatArray())
                        .containsExactly(expected.toArray(Float[]::new));
                assertThat(seen.get(1).select(0, 0).select(1, 0).neg().toFloatArray())
                        .containsExactly(expected.toArray(Float[]::new));
            }
        }
    }

    @Test
    void allocatesOnlyWhenItsRoomDoubles() {
        try (var cache = new KvCache();
                var _ = MemoryScope.open()) {
            Tensor one = Tensor.ones(4, 1, 64);
            List<Long> grownAt = new ArrayList<>();
            for (int i = 0; i < 200; i++) {
                long before = Memory.liveBytes();
                cache.append(one, one);
                if (Memory.liveBytes() > before) {
                    grownAt.add(cache.length());
                }
            }
            assertThat(grownAt).containsExactly(1L, 17L, 33L, 65L, 129L);
        }
    }

    @Test
    void aGraphSurvivesLaterAppendsButNotTheOverwritingOfItsKeys() {
        try (var cache = new KvCache();
                var _ = MemoryScope.open()) {
            Tensor query = Tensor.ones(1, 2).requiresGrad(true);
            Tensor keys = Tensor.of(new float[] {3, 4}, 1, 2);
            cache.append(keys, keys);
            Tensor early = query.mul(cache.append(keys, keys).getFirst()).sum();
            Tensor late = query.mul(cache.append(keys, keys).getFirst()).sum();
            early.backward();
            assertThat(query.grad().toFloatArray()).containsExactly(6, 8);

            cache.truncate(2);
            cache.append(keys.neg(), keys);
            assertThatIllegalStateException().isThrownBy(late::backward);
        }
    }

    @Test
    void gradientsReachTheNewPositionsOnly() {
        try (var cache = new KvCache();
                var _ = MemoryScope.open()) {
            Tensor old = Tensor.ones(1, 2).requiresGrad(true);
            Tensor added = Tensor.ones(1, 2).requiresGrad(true);
            cache.append(old, old);
            cache.append(added, added).getFirst().mul(3).sum().backward();
            assertThat(added.grad().toFloatArray()).containsExactly(3, 3);
            assertThat(old.grad()).isNull();
        }
    }

    @Test
    void widensForWiderKeys() {
        try (var cache = new KvCache();
                var _ = MemoryScope.open()) {
            Tensor narrow = Tensor.ones(DType.BF16, 1, 1);
            Tensor wide = Tensor.full(1.001, DType.F32, 1, 1);
            cache.append(narrow, narrow);
            assertThat(cache.append(wide, wide).getFirst().toFloatArray()).containsExactly(1, 1.001f);
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> cache.truncate(3))
                    .withMessageContaining("3 of 2");
        }
    }
}
