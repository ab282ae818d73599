package dev.mezzo.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.IntBuffer;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TensorStreamTest {
    @ParameterizedTest
    @CsvSource({"2, 262145", "262145, 2", "3, 140000", "700, 701"})
    void cutsATransposedMatrixIntoRowMajorPieces(int rows, int columns) throws IOException {
        int count = rows * columns;
        Tensor matrix =
                Tensor.of(IntStream.range(0, count).toArray(), columns, rows).transpose(0, 1);
        IntBuffer seen = IntBuffer.allocate(count);
        TensorStream.of(matrix).forEach((piece, start) -> {
            assertThat(start).isEqualTo(seen.position());
            assertThat(piece.numel()).isBetween(1L, 1L << 18);
            seen.put(piece.toIntArray());
        });
        assertThat(seen.array())
                .isEqualTo(IntStream.range(0, count)
                        .map(i -> i % columns * rows + i / columns)
                        .toArray());
    }

    @Test
    @DisabledOnOs(value = OS.WINDOWS, disabledReason = "replaces an open file")
    void rewritesAFileInPlaceInLittleMemory(@TempDir Path directory) throws IOException {
        Path file = directory.resolve("a.safetensors");
        Memory.trim();
        Memory.resetPeak();
        long before = Memory.liveBytes();
        Safetensors.save(file, Map.of("x", Tensor.ones(1).expand(4096, 2048)), Map.of());
        try (TensorFile opened = TensorFile.open(file)) {
            TensorStream halves = opened.stream("x").map(DType.F16, (piece, _) -> piece.to(DType.F16));
            TensorFile.write(file, Map.of("x", halves), Map.of());
        }
        assertThat(Memory.peakBytes() - before).isLessThan(4 << 20);
        assertThat(Samples.bits(Safetensors.load(file).get("x").select(0, 4095)))
                .endsWith(0x00, 0x3C);
    }

    @Test
    void refusesAMappedPieceOfAnotherDtypeOrLength() {
        TensorStream stream = TensorStream.of(Tensor.zeros(3));
        assertThatIllegalArgumentException()
                .isThrownBy(stream.map(DType.F16, (piece, _) -> piece)::toTensor)
                .withMessageContaining("return F16 [3]");
        assertThatIllegalArgumentException()
                .isThrownBy(stream.map(DType.F32, (piece, _) -> piece.slice(0, 0, 1))::toTensor)
                .withMessageContaining("became F32 [1]");
    }

    @ParameterizedTest
    @ValueSource(strings = {"a.safetensors", "a.npy", "a.npz"})
    void anInterruptedReaderStopsAndTheOthersReadOn(String name, @TempDir Path directory) throws Exception {
        Path path = directory.resolve(name);
        Tensor ones = Tensor.ones(2L * TensorStream.PIECE);
        TensorFile.write(path, Map.of("a", TensorStream.of(ones)), Map.of());
        try (TensorFile file = TensorFile.open(path)) {
            // The interrupts come at all moments: before a read, during one, and between two.
            for (int delay = 0; delay < 20; delay++) {
                FutureTask<Boolean> reading = new FutureTask<>(() -> {
                    try {
                        while (true) {
                            file.stream("a").forEach((_, _) -> {});
                        }
                    } catch (InterruptedIOException _) {
                        return Thread.currentThread().isInterrupted();
                    }
                });
                Thread reader = Thread.ofPlatform().start(reading);
                Thread.sleep(delay);
                reader.interrupt();
                assertThat(reading.get()).isTrue();
                try (var _ = MemoryScope.open()) {
                    assertThat(file.read("a").sum().item()).isEqualTo(2.0 * TensorStream.PIECE);
                }
            }
        }
    }
}
