package dev.mezzo.io;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SummaryWriterTest {
    @TempDir
    Path folder;

    private List<Path> files() throws IOException {
        try (Stream<Path> files = Files.list(folder)) {
            return files.toList();
        }
    }

    /** The headers and events are as TensorBoard's own classes serialise them. Only the time, and so the last checksum, varies. */
    private static String record(String header, String event) {
        return header + "09.{16}" + event + ".{8}";
    }

    @Test
    void eachRecordIsInTheFileAtOnceAsTensorBoardWouldWriteIt() throws IOException {
        try (var _ = MemoryScope.open();
                SummaryWriter writer = SummaryWriter.open(folder)) {
            writer.addScalar("löss", 2.5, 300);
            writer.addHistogram("h", Tensor.of(new float[] {3, Float.NaN, 3}), 7);
            assertThat(HexFormat.of().formatHex(Files.readAllBytes(files().getFirst())))
                    .matches(
                            record("1800000000000000a37f4b22", "1a0d627261696e2e4576656e743a32")
                                    + record("1c00000000000000c8c1951d", "10ac022a0e0a0c0a056cc3b673731500002040")
                                    + record(
                                            "5500000000000000d7df0fc1",
                                            "10072a480a460a01682a41090000000000000840110000000000000840190000000000000040"
                                                    + "210000000000001840290000000000003240320800000000000008403a080000000000000040"));
        }
    }

    @Test
    void theBucketsAreNumPys() {
        try (var _ = MemoryScope.open()) {
            byte[] message = SummaryHistogram.of(Tensor.arange(61)).toBytes();
            DoubleBuffer counts = ByteBuffer.wrap(message, message.length - 30 * 8, 30 * 8)
                    .order(LITTLE_ENDIAN)
                    .asDoubleBuffer();
            for (int bucket = 0; bucket < 30; bucket++) {
                assertThat(counts.get(bucket)).isEqualTo(bucket < 29 ? 2 : 3);
            }
        }
    }

    @Test
    void writersShareAFolderAndRefuseMisuse() throws IOException {
        SummaryWriter.open(folder).close();
        SummaryWriter writer = SummaryWriter.open(folder);
        assertThatThrownBy(() -> writer.addScalar(" ", 1, 1)).hasMessageContaining("blank");
        writer.close();
        assertThatThrownBy(() -> writer.addScalar("loss", 1, 1)).hasMessageContaining("has been closed");
        assertThat(files()).hasSize(2).allMatch(file -> file.toString().contains("events.out.tfevents."));
        assertThatThrownBy(() -> SummaryWriter.open(files().getFirst())).hasMessageContaining("this is a file");
    }
}
