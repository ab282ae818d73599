package kernels;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.testing.AutocastLaws.assertAutocastLaws;
import static dev.mezzo.testing.GradientCheck.assertSecondGradients;
import static dev.mezzo.testing.TensorArbitrary.ANY;
import static dev.mezzo.testing.TensorArbitrary.tensors;
import static dev.mezzo.testing.TensorAssertions.assertClose;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import dev.mezzo.testing.TensorSample;
import dev.mezzo.testing.Tolerance;
import java.util.Arrays;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.api.Test;

@MemoryScoped
class SquaredReluTest {
    @Provide
    Arbitrary<TensorSample> anything() {
        return tensors().dtypes(F32, BF16, F16);
    }

    @Provide
    Arbitrary<TensorSample> awayFromZero() {
        return tensors().sizes(1, 3).between(0.1, 3);
    }

    @Provide
    Arbitrary<TensorSample> rows() {
        return tensors().shape(ANY, 4).sizes(1, 8).between(-1, 1);
    }

    @Property(tries = 200, seed = "1")
    void isTheExactSquareRoundedOnce(@ForAll("anything") TensorSample x) {
        double[] exact = Arrays.stream(x.values())
                .map(value -> Math.max(value, 0) * Math.max(value, 0))
                .toArray();
        Tensor y = SquaredRelu.apply(x.tensor());
        assertEquals(x.shape(), y.shape());
        assertEquals(x.dtype(), y.dtype());
        assertClose(y, exact, Tolerance.EXACT);
    }

    /** The second gradient jumps at zero, where finite differences say nothing. */
    @Property(tries = 20, seed = "1")
    void hasFirstAndSecondGradients(@ForAll("awayFromZero") TensorSample x, @ForAll boolean negative) {
        assertSecondGradients(SquaredRelu::apply, negative ? x.tensor().neg() : x.tensor());
    }

    @Property(tries = 20, seed = "1")
    void keepsTheLawsOfAutocast(@ForAll("rows") TensorSample sample) {
        Tensor x = sample.tensor();
        Tensor weight = Generator.seeded(0).randn(4, 4);
        assertAutocastLaws(() -> SquaredRelu.apply(x.matmul(weight)));
    }

    @Test
    void threadsCoverEveryElement() {
        Tensor x = Generator.seeded(0).randn(300_007);
        assertClose(SquaredRelu.apply(x), x.relu().mul(x.relu()), Tolerance.EXACT);
    }
}
