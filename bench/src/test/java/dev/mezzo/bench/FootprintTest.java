package dev.mezzo.bench;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.models.examples.gpt.Gpt;
import dev.mezzo.tensor.MemoryScope;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Byte counts, which unlike times are exact. */
class FootprintTest {
    private static final Gpt.Size SIZE = new Gpt.Size(96, 16, 64, 4, 4);

    @Test
    void autocastHoldsAtMostSevenTenthsOfTheBytesForBackward() {
        long full = held(SIZE, DType.F32, 2);
        assertThat(held(SIZE, DType.BF16, 2)).isBetween(full / 2, full * 7 / 10);
        assertThat(held(SIZE, DType.F16, 2)).isBetween(full / 2, full * 7 / 10);
    }

    @Test
    @Tag("heavy")
    void tenTimesTheBatchHoldsAtMostTenTimesTheBytes() {
        long one = held(SIZE, DType.BF16, 1);
        assertThat(held(SIZE, DType.BF16, 10)).isBetween(9 * one, 10 * one);
    }

    private static long held(Gpt.Size size, DType precision, long batch) {
        try (var _ = MemoryScope.open()) {
            return Training.gpt(size, batch).heldForBackward(precision);
        }
    }
}
