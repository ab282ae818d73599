package dev.mezzo.tensor;

import static dev.mezzo.tensor.support.Samples.vector;
import static org.assertj.core.api.Assertions.assertThat;

import dev.mezzo.core.DType;
import dev.mezzo.testing.MemoryScoped;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

@MemoryScoped
class PrintingTest {
    @Test
    void columnsLineUp() {
        assertThat(vector(1, -2.5f, 1 / 3f, 100).reshape(2, 2).transpose(0, 1).requiresGrad(true))
                .hasToString("""
                F32 [2, 2], requires grad
                [[    1.0, 0.33333],
                 [   -2.5,   100.0]]""");
    }

    @Test
    void aBlankLinePartsMatrices() {
        assertThat(Tensor.arange(4).reshape(2, 1, 2)).hasToString("I64 [2, 1, 2]\n[[[0, 1]],\n\n [[2, 3]]]");
    }

    @Test
    void everyKindOfValueIsReadable() {
        assertThat(Tensor.scalar(1e-7f)).hasToString("F32 []\n1.0000e-07");
        assertThat(Tensor.scalar(Long.MAX_VALUE)).hasToString("I64 []\n9223372036854775807");
        assertThat(Tensor.scalar(448, DType.F8_E4M3)).hasToString("F8_E4M3 []\n448.0");
        assertThat(vector(Float.NaN, -0f, Float.NEGATIVE_INFINITY))
                .hasToString("F32 [3]\n[      NaN,      -0.0, -Infinity]");
        assertThat(Tensor.of(new boolean[] {true, false})).hasToString("BOOL [2]\n[ true, false]");
        assertThat(Tensor.zeros(0, 3)).hasToString("F32 [0, 3]\n[]");
    }

    @Test
    void aLargeTensorShowsItsEdges() {
        assertThat(Tensor.arange(2000)).hasToString("I64 [2000]\n[   0,    1,    2, ..., 1997, 1998, 1999]");
        long[] manyPairs = new long[32];
        Arrays.fill(manyPairs, 2);
        assertThat(Tensor.zeros().expand(manyPairs).toString()).contains("...").hasSizeLessThan(1 << 20);
    }

    @Test
    void aFreedTensorSaysSo() {
        Tensor x = Tensor.zeros(2);
        x.free();
        assertThat(x).hasToString("freed F32 [2]");
    }
}
