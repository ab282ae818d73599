package dev.mezzo.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.internal.Shapes;
import org.junit.jupiter.api.Test;

class ShapeTest {
    @Test
    void countsElementsBeyondTheRangeOfAnInt() {
        assertThat(Shape.of(1 << 20, 1 << 20).numel()).isEqualTo(1L << 40);
        assertThat(Shape.of().numel()).isOne();
        assertThat(Shape.of(3, 0).numel()).isZero();
    }

    @Test
    void refusesSizesThatOverflowEvenBesideAZero() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Shape.of(1L << 32, 1L << 32))
                .withMessageContaining("too large");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Shape.of(0, Long.MAX_VALUE))
                .withMessageContaining("too large");
        assertThatIllegalArgumentException().isThrownBy(() -> Shape.of(2, -1)).withMessageContaining("[2, -1]");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Shape.of(new long[33]))
                .withMessageContaining("at most 32");
    }

    @Test
    void broadcastsFromTheRight() {
        assertThat(Shapes.broadcast("add", Shape.of(5, 1, 3), Shape.of(0, 1))).isEqualTo(Shape.of(5, 0, 3));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Shapes.broadcast("add", Shape.of(2, 3), Shape.of(2)))
                .withMessageStartingWith("add: shapes [2, 3] and [2] do not broadcast (3 vs 2");
    }
}
