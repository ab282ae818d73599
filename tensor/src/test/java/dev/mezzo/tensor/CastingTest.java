package dev.mezzo.tensor;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.BOOL;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;
import static dev.mezzo.core.DType.F8_E4M3;
import static dev.mezzo.core.DType.F8_E5M2;
import static dev.mezzo.core.DType.I32;
import static dev.mezzo.core.DType.I64;
import static dev.mezzo.core.DType.U8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.testing.MemoryScoped;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What the four cast operations share, copy and pass back. */
@MemoryScoped
class CastingTest {
    private static final List<DType> FLOATS = List.of(F64, F32, F16, BF16, F8_E4M3, F8_E5M2);

    @Test
    void toSharesMemoryAndToCopyDoesNot() {
        Tensor x = vector(F16, 1, 2);
        Tensor same = x.to(F16);
        Tensor copy = x.toCopy(F16);
        Tensor other = x.to(F32);
        x.fillInPlace(7);
        assertThat(same.toDoubleArray()).containsExactly(7, 7);
        assertThat(copy.toDoubleArray()).containsExactly(1, 2);
        assertThat(other.toDoubleArray()).containsExactly(1, 2);
        same.free();
        assertThat(x.toDoubleArray()).containsExactly(7, 7);
    }

    @Test
    void saturatingToTheSameDTypeLeavesTheInputAlone() {
        Tensor x = vector(F16, Double.NEGATIVE_INFINITY, 1);
        assertThat(x.to(F16, Rounding.NEAREST_EVEN.saturating()).toDoubleArray())
                .containsExactly(-65504, 1);
        assertThat(x.toDoubleArray()).containsExactly(Double.NEGATIVE_INFINITY, 1);
    }

    @Test
    void toCopyKeepsOnlyDenseStrides() {
        Tensor x = Tensor.zeros(2, 3, 4);
        assertThat(x.permute(2, 0, 1).toCopy(BF16).strides()).containsExactly(1, 12, 4);
        assertThat(x.select(0, 1).transpose(0, 1).toCopy(I32).strides()).containsExactly(1, 4);
        assertThat(x.slice(2, 0, 4, 2).toCopy(F32).strides()).containsExactly(6, 2, 1);
        assertThat(Tensor.zeros(3, 1).expand(3, 5).toCopy(F16).strides()).containsExactly(5, 1);
    }

    @Test
    void emptyAndZeroDimensionalTensors() {
        for (DType from : DType.values()) {
            for (DType to : DType.values()) {
                Tensor empty = Tensor.zeros(from, 0, 3).transpose(0, 1).toCopy(to);
                assertThat(empty.shape().toArray()).containsExactly(3, 0);
                Tensor one = Tensor.scalar(1, from).toCopy(to);
                assertThat(one.rank()).isZero();
                assertThat(one.item()).isEqualTo(1);
                assertThat(List.of(empty.dtype(), one.dtype())).containsOnly(to);
            }
        }
    }

    @Test
    void wideValuesAreRoundedOnce() {
        assertThat(Tensor.scalar(1 + 0x1p-11 + 0x1p-40).to(F16).item()).isEqualTo(1.0009765625);
        assertThat(Tensor.scalar((1L << 62) + (1L << 54) + 1).to(BF16).item()).isEqualTo(0x1.02p62);
    }

    @Test
    void integersTruncateSaturateOrWrap() {
        Tensor x = vector(F32, -1.9, 300.5, Double.NaN, -0.0);
        assertThat(x.to(I32).toLongArray()).containsExactly(-1, 300, 0, 0);
        assertThat(x.to(U8).toLongArray()).containsExactly(0, 255, 0, 0);
        assertThat(x.to(I32).to(U8).toLongArray()).containsExactly(255, 44, 0, 0);
        assertThat(x.to(BOOL).toLongArray()).containsExactly(1, 1, 1, 0);
    }

    @Test
    void everyFloatCastHasAGradientInTheInputsDType() {
        for (DType from : FLOATS) {
            for (DType to : FLOATS) {
                Tensor x = vector(from, 1, 2).requiresGrad(true);
                x.to(to).backward(vector(to, 0.5, -3));
                assertGradient(x, from, 0.5, -3);
                x.toCopy(to, Rounding.stochastic(1).saturating()).backward(vector(to, 0.5, -3));
                assertGradient(x, from, 1, -6);
            }
        }
    }

    @Test
    void gradientsAreRoundedToNearestAtEachCast() {
        Tensor x = vector(F32, 1, 1).requiresGrad(true);
        x.to(F16, Rounding.TOWARD_ZERO).to(F64).backward(vector(F64, 1 + 0x1p-11 + 0x1p-40, 1e6));
        assertGradient(x, F32, 1 + 0x1p-10, Double.POSITIVE_INFINITY);
    }

    @Test
    void gradientsFollowPermutedStrides() {
        Tensor x = Tensor.zeros(2, 3).requiresGrad(true);
        x.transpose(0, 1).toCopy(BF16).backward(Tensor.arange(0, 6, 1, BF16).reshape(3, 2));
        assertGradient(x, F32, 0, 2, 4, 1, 3, 5);
    }

    @Test
    void castsToIntegersEndTheGraph() {
        Tensor x = vector(F32, 1.5).requiresGrad(true);
        assertThat(x.to(I64).requiresGrad()).isFalse();
        assertThat(x.toCopy(BOOL).to(F32).requiresGrad()).isFalse();
    }

    @Test
    void ampCastTouchesOnlyTheThreeTrainingDTypes() {
        List<DType> three = List.of(F32, F16, BF16);
        for (DType from : DType.values()) {
            for (DType to : three) {
                Tensor result = Tensor.ampCast(vector(from, 1, 0), to);
                assertThat(result.dtype()).isEqualTo(three.contains(from) ? to : from);
                assertThat(result.toDoubleArray()).containsExactly(1, 0);
            }
        }
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Tensor.ampCast(vector(F32, 1), I32))
                .withMessageContainingAll("ampCast", "I32");
    }

    @Test
    void ampMulticastFindsTheWidestOrNarrowest() {
        assertThat(multicast(false, F16, I64, F32, F8_E4M3)).containsExactly(F32, I64, F32, F8_E4M3);
        assertThat(multicast(false, F16, BF16)).containsExactly(F32, F32);
        assertThat(multicast(false, BF16, F64)).containsExactly(F64, F64);
        assertThat(multicast(true, F32, BOOL, F16, F64)).containsExactly(F16, BOOL, F16, F16);
        assertThat(multicast(true, I32, U8)).containsExactly(I32, U8);
        assertThat(multicast(false)).isEmpty();
        assertThatIllegalArgumentException()
                .isThrownBy(() -> multicast(true, F16, F32, BF16))
                .withMessageContainingAll("ampMulticast", "F16 and BF16");
    }

    @Test
    void ampCastsPassGradientsBack() {
        Tensor half = vector(F16, 2, 3).requiresGrad(true);
        Tensor single = vector(F32, 5, 7).requiresGrad(true);
        List<Tensor> both = Tensor.ampMulticast(List.of(half, single));
        Tensor.ampCast(both.get(0).mul(both.get(1)), BF16).sum().backward();
        assertGradient(half, F16, 5, 7);
        assertGradient(single, F32, 2, 3);
    }

    private static List<DType> multicast(boolean narrowest, DType... dtypes) {
        List<Tensor> inputs =
                List.of(dtypes).stream().map(dtype -> vector(dtype, 1)).toList();
        List<Tensor> results = Tensor.ampMulticast(inputs, narrowest);
        assertThat(results).allMatch(result -> result.item() == 1);
        return results.stream().map(Tensor::dtype).toList();
    }

    private static void assertGradient(Tensor leaf, DType dtype, double... expected) {
        assertThat(leaf.grad().dtype()).isEqualTo(dtype);
        assertArrayEquals(expected, leaf.grad().toDoubleArray());
    }

    private static Tensor vector(DType dtype, double... values) {
        return Tensor.of(values).to(dtype);
    }
}
