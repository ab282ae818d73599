package dev.mezzo.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** No index or count is cut to 32 bits. */
@Tag("heavy")
class HugeTensorTest {
    private static final long EDGE = 1L << 31;
    private static final long COLUMNS = 1 << 16;
    private static final long COUNT = EDGE + COLUMNS;

    @AfterEach
    void giveMemoryBack() {
        Memory.trim();
    }

    @Test
    void moreThanTwoToThe31ElementsAreWrittenReadCastAndSummed() {
        assumeTrue(Memory.limit() >= 12L << 30, "takes 6 GiB, which should be at most half of the machine's");
        try (var _ = MemoryScope.open()) {
            // Nearly all elements end as zeros, so that the sum is exact in bf16.
            Tensor x = Tensor.full(-1, DType.BF16, COUNT);
            x.slice(0, EDGE, EDGE + 10).fillInPlace(2);
            x.select(0, COUNT - 1).fillInPlace(95);
            x.addInPlace(1);
            assertThat(x.sum().item()).isEqualTo(10 * 3 + 96);

            Tensor places = Tensor.of(new long[] {0, EDGE - 1, EDGE, COUNT - 2, COUNT - 1});
            assertThat(x.indexSelect(0, places).toFloatArray()).containsExactly(0, 0, 3, 0, 96);
            assertThat(x.slice(0, 0, COUNT, EDGE).toFloatArray()).containsExactly(0, 3);
            Tensor lastColumn = x.reshape(-1, COLUMNS).transpose(0, 1).select(0, -1);
            assertThat(lastColumn.slice(0, -2, COUNT).toFloatArray()).containsExactly(0, 96);

            Tensor bytes = x.to(DType.F8_E4M3);
            assertThat(bytes.gather(0, places).toFloatArray()).containsExactly(0, 0, 3, 0, 96);
            assertThat(bytes.toString()).endsWith("0.0, 96.0]");
            assertThatIllegalArgumentException()
                    .isThrownBy(bytes::toIntArray)
                    .withMessageContaining("too many elements for an array");
        }
    }
}
