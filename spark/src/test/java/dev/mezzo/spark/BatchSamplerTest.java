package dev.mezzo.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.spark.internal.BatchSampler;
import java.util.stream.LongStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class BatchSamplerTest {
    @Property(seed = "1", tries = 300)
    void anEpochHasEachExampleOnceAndAPartitionHasItsShare(
            @ForAll @IntRange(min = 1, max = 200) int examples,
            @ForAll @IntRange(min = 1, max = 40) int size,
            @ForAll @IntRange(max = 200) int cut,
            @ForAll long seed) {
        BatchSampler batching = new BatchSampler(examples, size, seed);
        long epoch = batching.stepsPerEpoch();
        long first = Math.min(cut, examples);

        assertThat(LongStream.range(epoch, 2 * epoch)
                        .flatMap(step -> LongStream.concat(
                                LongStream.of(batching.batch(step, 0, first)),
                                LongStream.of(batching.batch(step, first, examples))))
                        .sorted()
                        .toArray())
                .isEqualTo(LongStream.range(0, examples).toArray());
        assertThat((double) batching.batch(0, 0, first).length)
                .isCloseTo((double) Math.min(size, examples) * (double) first / examples, within(2.0));
    }

    @Test
    void eachEpochHasOtherBatches() {
        BatchSampler batching = new BatchSampler(10_000_000_000L, 8, 0);

        assertThat(batching.batch(0, 0, Long.MAX_VALUE))
                .hasSize(8)
                .doesNotContain(batching.batch(batching.stepsPerEpoch(), 0, Long.MAX_VALUE));
    }
}
