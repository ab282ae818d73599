package dev.mezzo.kernels;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F16;
import static dev.mezzo.core.DType.F32;
import static dev.mezzo.core.DType.F64;
import static dev.mezzo.core.DType.F8_E4M3;
import static dev.mezzo.core.DType.F8_E5M2;
import static dev.mezzo.core.DType.I16;
import static dev.mezzo.core.DType.I32;
import static java.lang.foreign.MemorySegment.ofArray;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.mezzo.core.Rounding;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.ShortBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** How {@link Casts} treats the caller's memory and mistakes. The values themselves are tested beside the kernels. */
class CastsTest {
    private static final int LARGE = 100_003;

    private final int threads = Threads.count();

    @BeforeEach
    void useSeveralThreads() {
        Threads.setCount(3);
    }

    @AfterEach
    void restoreThreads() {
        Threads.setCount(threads);
    }

    @Test
    void singleValues() {
        assertThat(Casts.encode(-2f, F16)).isEqualTo(0xC000);
        assertThat(Casts.encode(1 + 0x1p-11 + 0x1p-40, F16)).isEqualTo(0x3C01);
        assertThat(Casts.encode(1000, F8_E4M3, Rounding.NEAREST_EVEN.saturating()))
                .isEqualTo(0x7E);
        assertThat(Casts.decode((short) 0xC049, BF16)).isEqualTo(-3.140625f);
        assertThat(Casts.decode((byte) 0xFB, F8_E5M2)).isEqualTo(-57344f);
    }

    @Test
    void arraysOfHalvesAndOfBytes() {
        float[] values = {1, 1.9999f, 70000};
        float[] back = new float[3];
        short[] halves = new short[3];
        Casts.encode(values, halves, F16);
        assertThat(halves).containsExactly(0x3C00, 0x4000, 0x7C00);
        Casts.encode(values, halves, BF16, Rounding.TOWARD_ZERO);
        Casts.decode(halves, BF16, back);
        assertThat(back).containsExactly(1, 1.9921875f, 69632);

        byte[] bytes = new byte[3];
        Casts.encode(values, bytes, F8_E5M2);
        assertThat(bytes).containsExactly(0x3C, 0x40, 0x7C);
        Casts.encode(values, bytes, F8_E4M3, Rounding.TOWARD_ZERO);
        Casts.decode(bytes, F8_E4M3, back);
        assertThat(back).containsExactly(1, 1.875f, 448);
    }

    @Test
    void unalignedReadOnlyBuffers() {
        ByteBuffer bytes = ByteBuffer.allocateDirect(17).order(ByteOrder.nativeOrder());
        bytes.putDouble(1, 1).putDouble(9, -2).position(1);
        ShortBuffer halves = ShortBuffer.allocate(4);
        Casts.convert(
                MemorySegment.ofBuffer(bytes.asReadOnlyBuffer()), F64, MemorySegment.ofBuffer(halves.slice(1, 2)), F16);
        assertThat(halves.array()).containsExactly(0, 0x3C00, 0xC000, 0);
    }

    @Test
    void largeConfinedAndHeapMemory() {
        float[] values = new float[LARGE];
        short[] expected = new short[LARGE];
        for (int i = 0; i < LARGE; i++) {
            values[i] = i * 0.37f;
            expected[i] = Float.floatToFloat16(values[i]);
        }
        try (Arena arena = Arena.ofConfined()) {
            for (MemorySegment source : new MemorySegment[] {ofArray(values), arena.allocateFrom(JAVA_FLOAT, values)}) {
                short[] halves = new short[LARGE];
                Casts.convert(source, F32, ofArray(halves), F16);
                assertArrayEquals(expected, halves);
            }
        }
    }

    @Test
    void inPlaceBetweenDTypesOfOneWidth() {
        int[] memory = IntStream.range(0, LARGE).toArray();
        Casts.convert(ofArray(memory), I32, ofArray(memory), F32);
        assertArrayEquals(
                IntStream.range(0, LARGE)
                        .map(i -> Float.floatToIntBits((float) i))
                        .toArray(),
                memory);
    }

    @Test
    void refusesPartialOverlapBeforeWriting() {
        float[] memory = {1, 2, 3, 4};
        MemorySegment all = ofArray(memory);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Casts.convert(all, F32, all.asSlice(0, 8), F16))
                .withMessageContaining("overlap in 8 bytes");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Casts.convert(all.asSlice(0, 12), F32, all.asSlice(4), I32))
                .withMessageContaining("overlap in 8 bytes");
        assertThat(memory).containsExactly(1, 2, 3, 4);

        Casts.convert(all.asSlice(0, 8), F32, all.asSlice(8), F32);
        assertThat(memory).containsExactly(1, 2, 1, 2);
    }

    @Test
    void refusesWrongSizesAndDTypes() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Casts.encode(new float[3], new short[4], F16))
                .withMessageStartingWith("encode: the source has 3 F32 values, but the target holds 4 F16 values");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Casts.convert(ofArray(new byte[7]), F32, ofArray(new short[1]), F16))
                .withMessageContaining("source's 7 bytes");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Casts.convert(
                        ofArray(new int[1]), I32, ofArray(new short[1]).asReadOnly(), I16))
                .withMessageContaining("read-only");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Casts.decode(new byte[4], F16, new float[2]))
                .withMessageContaining("byte[] with F16");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Casts.encode(new float[1], new short[1], I16))
                .withMessageContaining("short[] with I16");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Casts.encode(1, F64))
                .withMessageStartingWith("encode: F64 is not");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Casts.decode(1, I16))
                .withMessageStartingWith("decode: I16 is not");
    }

    @Test
    void closedOrForeignMemoryThrows() {
        MemorySegment closed;
        try (Arena arena = Arena.ofShared()) {
            closed = arena.allocate(JAVA_FLOAT, LARGE);
        }
        MemorySegment halves = ofArray(new short[LARGE]);
        assertThatIllegalStateException().isThrownBy(() -> Casts.convert(closed, F32, halves, F16));
        assertThatIllegalStateException().isThrownBy(() -> Casts.convert(halves, F16, closed, F32));
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment confined = arena.allocate(JAVA_FLOAT, LARGE);
            var elsewhere = CompletableFuture.runAsync(
                    () -> Casts.convert(confined, F32, halves, F16), Thread::startVirtualThread);
            assertThatThrownBy(elsewhere::join).hasCauseInstanceOf(WrongThreadException.class);
        }
    }
}
