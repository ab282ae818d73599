package dev.mezzo.nn;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.within;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.Map;
import org.junit.jupiter.api.Test;

class MovingAverageTest {
    /** A parameter under two names, a count and a mask. */
    private static final class Model extends MultiInputLayer {
        Model() {
            parameter("tied", parameter("weight", Tensor.ones(1)));
            buffer("count", Tensor.scalar(0L));
            buffer("mask", Tensor.of(new float[] {0.1f, Float.NEGATIVE_INFINITY}));
        }

        void set(double weight, long count) {
            state().get("weight").fillInPlace(weight);
            state().get("count").fillInPlace(count);
        }
    }

    private static double weight(MovingAverage average) {
        return average.state().get("module.weight").item();
    }

    @Test
    void floatsAreAveragedOnceAndIntegersCopied() {
        Model model = new Model();
        MovingAverage average = new MovingAverage(model, 0.75);
        model.set(5, 3);
        average.update();
        model.set(10, 7);
        average.update();

        Model copy = new Model();
        average.copyTo(copy);
        assertThat(copy.state().get("weight").item()).isEqualTo(4);
        assertThat(copy.state().get("count").item()).isEqualTo(7);
        assertThat(copy.state().get("mask").toFloatArray()).containsExactly(0.1f, Float.NEGATIVE_INFINITY);
        assertThat(model.state().get("weight").item()).isEqualTo(10);
    }

    @Test
    void stepsTooSmallForSixteenBitsCount() {
        Model model = new Model();
        model.to(DType.BF16);
        MovingAverage average = new MovingAverage(model, 0.9999);
        model.set(2, 0);
        for (int step = 0; step < 100; step++) {
            average.update();
        }
        assertThat(weight(average)).isCloseTo(2 - Math.pow(0.9999, 100), within(100 * 0x1p-24));
    }

    @Test
    void aWarmUpGoesOnFromALoadedState() {
        Model model = new Model();
        MovingAverage first = new MovingAverage(model, 0.2, true);
        MovingAverage resumed = new MovingAverage(model, 0.2, true);
        model.set(0, 0);
        first.update();
        resumed.loadState(first.state());
        resumed.update();
        resumed.update();
        assertThat(weight(resumed)).isCloseTo(0.1 * (2.0 / 11) * 0.2, within(1e-8));
        assertThat(resumed.settings()).isEqualTo(Map.of("decay", "0.2", "warm-up", "true"));
    }

    @Test
    void itOutlivesItsScopeUntilItIsFreed() {
        Layer model = new Linear(8, 8, Generator.seeded(0));
        long live = Memory.liveBytes();
        MovingAverage average;
        try (var _ = MemoryScope.open()) {
            average = new MovingAverage(model, 0.5);
        }
        average.update();
        average.copyTo(model);
        average.free();
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(live);
        model.free();
    }

    @Test
    void misfitsAreRefused() {
        Layer model = new Sequential(new Linear(2, 2, Generator.seeded(0)));
        assertThatIllegalArgumentException().isThrownBy(() -> new MovingAverage(model, 999));
        MovingAverage average = new MovingAverage(model, 0.5);
        Layers.replace(model, "0", new Identity());
        assertThat(model.forward(Tensor.arange(2)).toLongArray()).containsExactly(0, 1);
        assertThatIllegalStateException().isThrownBy(average::update).withMessageContaining("'0.weight'");
        assertThatIllegalArgumentException().isThrownBy(() -> average.copyTo(model));
    }
}
