package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class BatchesTest {
    private static long[] epoch(Generator random) {
        Batches batches = Batches.shuffled(50, 16, random);
        List<Tensor> taken = IntStream.range(0, batches.count())
                .mapToObj(batch -> batches.take(batch, Tensor.arange(50)))
                .toList();
        assertThat(taken).map(Tensor::numel).containsExactly(16L, 16L, 16L, 2L);
        return Tensor.cat(taken, 0).toLongArray();
    }

    @Test
    void eachEpochHasEveryExampleOnceInAnOrderOfItsOwn() {
        Generator random = Generator.seeded(4);
        long[] first = epoch(random);
        assertThat(first).containsExactlyInAnyOrder(LongStream.range(0, 50).toArray());
        assertThat(epoch(random)).containsExactlyInAnyOrder(first).isNotEqualTo(first);
        assertThat(epoch(Generator.seeded(4))).isEqualTo(first);
    }

    @Test
    void misfitsAreRefused() {
        Batches batches = Batches.shuffled(4, 2, Generator.seeded(0));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> batches.take(0, Tensor.ones(5)))
                .withMessageContaining("[4, ..]");
        assertThatThrownBy(() -> batches.take(2, Tensor.ones(4))).isInstanceOf(IndexOutOfBoundsException.class);
        assertThat(Batches.shuffled(0, 2, Generator.seeded(0)).count()).isZero();
    }
}
