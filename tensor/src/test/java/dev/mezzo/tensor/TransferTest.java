package dev.mezzo.tensor;

import static java.lang.foreign.MemorySegment.ofArray;
import static java.lang.foreign.MemorySegment.ofBuffer;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.DType;
import dev.mezzo.testing.MemoryScoped;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Copies between tensors and arrays, buffers and segments. */
@MemoryScoped
class TransferTest {
    @Test
    void arraysAreCopiedBothWays() {
        float[] values = {1, 2, 3, 4, 5, 6};
        Tensor x = Tensor.of(values, 2, 3);
        values[0] = 9;
        x.toFloatArray()[1] = 9;
        assertThat(x.transpose(0, 1).toFloatArray()).containsExactly(1, 4, 2, 5, 3, 6);
        assertThat(Tensor.of(new double[] {0.1}).toDoubleArray()).containsExactly(0.1);
        assertThat(Tensor.of(new long[] {Long.MAX_VALUE - 1}).toLongArray()).containsExactly(Long.MAX_VALUE - 1);
        assertThat(Tensor.of(new int[] {-7}).toIntArray()).containsExactly(-7);
        assertThat(Tensor.of(new boolean[] {true, false}).toBooleanArray()).containsExactly(true, false);
        assertThat(Tensor.of(new float[0], 0, 3).toIntArray()).isEmpty();
    }

    @Test
    void readingCasts() {
        Tensor x = Tensor.of(new double[] {0.1, -2.7, 0, 1e300});
        assertThat(x.toFloatArray()).containsExactly(0.1f, -2.7f, 0, Float.POSITIVE_INFINITY);
        assertThat(x.toIntArray()).containsExactly(0, -2, 0, Integer.MAX_VALUE);
        assertThat(x.toBooleanArray()).containsExactly(true, true, false, true);
    }

    @Test
    void rawHalfBits() {
        short[] bits = {0x3C00, (short) 0xC000, 0x0001};
        assertThat(Tensor.copyOf(ofArray(bits), DType.F16, 3).toFloatArray()).containsExactly(1, -2, 0x1p-24f);
        assertThat(Tensor.copyOf(ofArray(bits), DType.BF16, 3).toFloatArray()).containsExactly(0x1p-7f, -2, 0x1p-133f);
        Tensor.of(new float[] {1, -2, 0}).to(DType.BF16).copyTo(ofArray(bits));
        assertThat(bits).containsExactly(0x3F80, 0xC000, 0);
    }

    @ParameterizedTest
    @EnumSource(names = "BOOL", mode = EnumSource.Mode.EXCLUDE)
    void anyBitsSurviveEvenThroughAStridedCopy(DType dtype) {
        byte[] bits = new byte[40 * 50 * dtype.byteSize()];
        new Random(1).nextBytes(bits);
        byte[] back = new byte[bits.length];
        Tensor x = Tensor.copyOf(ofArray(bits), dtype, 40, 50);
        x.transpose(0, 1).contiguous().transpose(0, 1).copyTo(ofArray(back));
        assertArrayEquals(bits, back);
    }

    @Test
    void buffersFromTheirPositionToTheirLimit() {
        FloatBuffer source = FloatBuffer.wrap(new float[] {9, 1, 2, 9}, 1, 2).asReadOnlyBuffer();
        ByteBuffer target = ByteBuffer.allocateDirect(9).order(ByteOrder.nativeOrder());
        Tensor.copyOf(ofBuffer(source), DType.F32, 2).copyTo(ofBuffer(target.position(1)));
        assertThat(new float[] {target.getFloat(), target.getFloat()}).containsExactly(1, 2);
    }

    @Test
    void aTensorOutlivesItsSegment() {
        MemorySegment segment;
        Tensor x;
        try (Arena arena = Arena.ofConfined()) {
            segment = arena.allocate(5).asSlice(1);
            segment.set(JAVA_FLOAT_UNALIGNED, 0, 2.5f);
            x = Tensor.copyOf(segment, DType.F32);
        }
        assertThat(x.item()).isEqualTo(2.5);
        assertThatIllegalStateException().isThrownBy(() -> x.copyTo(segment));
        assertThatIllegalStateException().isThrownBy(() -> Tensor.copyOf(segment, DType.F32));
    }

    @Test
    void mistakesAreNamed() {
        Tensor x = Tensor.zeros(3);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Tensor.of(new float[5], 2, 3))
                .withMessageContainingAll("of:", "needs 6 F32 values", "there are 5");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.copyTo(ofArray(new float[4])))
                .withMessageContainingAll("copyTo:", "needs 3", "there are 4");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> x.copyTo(ofArray(new float[3]).asReadOnly()))
                .withMessageContainingAll("copyTo:", "read-only");
        assertThatIllegalArgumentException().isThrownBy(x::item).withMessageContaining("item:");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Tensor.zeros(1).expand(1L << 31).toFloatArray())
                .withMessageContaining("too many elements");
        x.free();
        assertThatIllegalStateException().isThrownBy(x::toFloatArray).withMessageContaining("toFloatArray");
    }
}
