package dev.mezzo.bench;

import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.models.examples.gpt.Gpt;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Byte counts, which unlike times are exact. */
class FootprintTest {
    private static final Gpt.Size SIZE = new Gpt.Size(96, 16, 64, 4, 4);

    @Test
    void autocastHoldsAtMostSevenTenthsOfTheBytesForBackward() {
        long full = Footprint.heldForBackward(SIZE, DType.F32, 2);
        assertThat(Footprint.heldForBackward(SIZE, DType.BF16, 2)).isBetween(full / 2, full * 7 / 10);
        assertThat(Footprint.heldForBackward(SIZE, DType.F16, 2)).isBetween(full / 2, full * 7 / 10);
    }

    @Test
    @Tag("heavy")
    void tenTimesTheBatchHoldsAtMostTenTimesTheBytes() {
        long one = Footprint.heldForBackward(SIZE, DType.BF16, 1);
        assertThat(Footprint.heldForBackward(SIZE, DType.BF16, 10)).isBetween(9 * one, 10 * one);
    }
}
