package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.sun.management.ThreadMXBean;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The files that scripts/fixtures/torch_files.py wrote, and damaged or absurd ones. */
@Timeout(60)
class TorchFileTest {
    /** The three pickles with which a file of the older format starts. */
    private static final String PREAMBLE = "\u0080\2\u008a\nl\u00fc\u009cF\u00f9 j\u00a8P\u0019.K\1.}.";

    @TempDir
    Path folder;

    private static Path sample(String name) {
        return Samples.python("torch/" + name);
    }

    @ParameterizedTest
    @ValueSource(strings = {"zip.pt", "protocol-5.pt", "older.pt"})
    void everyDtypeAndLayoutHasTheBitsThatPyTorchReads(String name) throws IOException {
        try (TensorFile file = TensorFile.open(sample(name));
                TensorFile expected = TensorFile.open(sample("state.safetensors"))) {
            assertThat(file.names()).hasSize(30).containsExactlyInAnyOrderElementsOf(expected.names());
            for (String tensor : expected.names()) {
                assertThat(file.stream(tensor).hasSameBitsAs(expected.stream(tensor)))
                        .as(tensor)
                        .isTrue();
            }
        }
    }

    @Test
    void nestedTensorsAreNamedByTheirKeys() throws IOException {
        try (TensorFile file = TensorFile.open(sample("checkpoint.pt"));
                TensorFile alone = TensorFile.open(sample("alone.pt"))) {
            Map<String, Tensor> model = Safetensors.load(sample("checkpoint.safetensors"));
            assertThat(file.names()).containsAll(model.keySet()).contains("optimizer.state.3.exp_avg_sq");
            assertThat(file.read("model.0.weight").toFloatArray())
                    .isEqualTo(model.get("model.0.weight").toFloatArray());
            assertThat(alone.read("alone").toLongArray()).containsExactly(0, 1, 2);
        }
    }

    @Test
    void aWholeModuleIsRefusedByItsClass() {
        assertThatIOException()
                .isThrownBy(() -> TensorFile.open(sample("module.pt")))
                .withMessageContainingAll("module.pt: ", "'torch.nn.modules.container.Sequential'", "state_dict()");
    }

    private static String number(long value) {
        ByteBuffer bytes = ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN);
        return new String(bytes.putLong(value).array(), ISO_8859_1);
    }

    private static String integer(long value) {
        return "\u008a\10" + number(value);
    }

    /** Pickles a matrix of bytes from the storage "0". */
    private static String matrix(long stored, long offset, long rows, long columns, long rowStride, long stride) {
        return "ctorch._utils\n_rebuild_tensor_v2\n((U\7storagectorch\nByteStorage\nU\0010U\3cpu" + integer(stored)
                + "NtQ"
                + integer(offset) + integer(rows) + integer(columns) + "\u0086" + integer(rowStride) + integer(stride)
                + "\u0086tR";
    }

    private static byte[] older(String pickle, String storage) {
        return (PREAMBLE + pickle + ".]U\0010a." + number(storage.length()) + storage).getBytes(ISO_8859_1);
    }

    @Test
    void aTransposedMatrixIsReadAcrossPieces() throws IOException {
        byte[] values = new byte[600 * 500];
        new Random(0).nextBytes(values);
        Path path = Files.write(
                folder.resolve("w.pt"),
                older(matrix(values.length, 0, 500, 600, 1, 500), new String(values, ISO_8859_1)));
        try (TensorFile file = TensorFile.open(path)) {
            assertThat(file.dtype("w")).isEqualTo(DType.U8);
            assertThat(Samples.bits(file.read("w").transpose(0, 1))).isEqualTo(values);
        }
    }

    static Stream<Arguments> absurdFiles() throws IOException {
        byte[] zip = Files.readAllBytes(sample("zip.pt"));
        byte[] older = Files.readAllBytes(sample("older.pt"));
        String four = matrix(4, 0, 2, 2, 2, 1);
        String doubling = "q\0" + "h\0\u0086q\0".repeat(30);
        return Stream.of(
                arguments("'os.system'", older("cos\nsystem\nU\4true\u0085R", "")),
                arguments("'builtins.eval'", older("\u008c\10builtins\u008c\4eval\u0093", "")),
                arguments("instruction 0x69", older("(ios\nsystem\n", "")),
                arguments("instruction 0x81", older("ctorch\nTensor\n)\u0081", "")),
                arguments("wrong kind", older("ctorch\nFloatStorage\n)R", "")),
                arguments("beyond its storage", older(matrix(4, 1, 2, 2, 2, 1), "abcd")),
                arguments("beyond its storage", older(matrix(4, 0, 1L << 37, 1, 1L << 37, 1), "abcd")),
                arguments("negative", older(matrix(4, 3, 2, 2, -2, 1), "abcd")),
                arguments("repeats the stored values", older(matrix(4, 0, 100_000, 100_000, 0, 0), "abcd")),
                arguments(
                        "repeats the stored values",
                        older("(" + matrix(4, 0, 4000, 4000, 0, 0).repeat(20) + "t", "abcd")),
                arguments("truncated", older(matrix(1L << 36, 0, 2, 2, 2, 1), "abcd")),
                arguments("two sizes", older(four, "abcde")),
                arguments("over the limit of 32 MiB", older("X\u00ff\u00ff\u00ff\u007f", "")),
                arguments("over the limit of 2000000 steps", older("}".repeat(2_000_001), "")),
                arguments("32 levels", older("]q\0h\0a" + four + "a", "abcd")),
                arguments("2000000 values", older(")" + doubling + four + "\u0086", "abcd")),
                arguments("holds it twice", older("}(U\1x" + four + "U\1x" + four + "u", "abcd")),
                arguments("torch.save did not write", "\u0080\4}(U\1aK\1u.".getBytes(ISO_8859_1)),
                arguments("truncated", Arrays.copyOf(zip, zip.length / 2)),
                arguments("truncated", Arrays.copyOf(older, older.length / 2)),
                arguments("truncated", Arrays.copyOf(older, older.length - 1)),
                arguments(
                        "zip -0",
                        Samples.zip(Map.of("a/data.pkl", (four + ".").getBytes(ISO_8859_1), "a/data/0", new byte[4]))));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("absurdFiles")
    void anAbsurdFileIsRefusedAsItIsOpened(String reason, byte[] bytes) throws IOException {
        Path file = Files.write(folder.resolve("pytorch_model.bin"), bytes);
        assertThatIOException()
                .isThrownBy(() -> TensorFile.open(folder))
                .withMessageStartingWith(file + ": ")
                .withMessageContaining(reason);
    }

    @Test
    void aChangedValueFailsTheChecksumEvenOutsideTheViewThatIsRead() throws IOException {
        byte[] bytes = Files.readAllBytes(sample("zip.pt"));
        byte[] base;
        try (TensorFile file = TensorFile.open(sample("zip.pt"))) {
            base = Samples.bits(file.read("base"));
        }
        bytes[new String(bytes, ISO_8859_1).indexOf(new String(base, ISO_8859_1))] ^= 1;
        try (TensorFile file = TensorFile.open(Files.write(folder.resolve("changed.pt"), bytes))) {
            assertThatIOException().isThrownBy(() -> file.read("row")).withMessageContaining("'row': its checksum");
        }
    }

    /** No checksum guards the older format, so its changed pickles go all the way through the reader. */
    @ParameterizedTest
    @ValueSource(strings = {"older.pt", "zip.pt"})
    void aMutatedFileIsReadOrRefusedInLittleMemory(String name) throws IOException {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        byte[] original = Files.readAllBytes(sample(name));
        Random random = new Random(1);
        int trials = Integer.getInteger("trials", 500);
        int read = 0;
        for (int trial = 0; trial < trials; trial++) {
            Path path = Files.write(folder.resolve(name), mutated(original, random));
            long before = threads.getCurrentThreadAllocatedBytes();
            long bytes = 0;
            try (var _ = MemoryScope.open();
                    TensorFile file = TensorFile.open(path)) {
                for (String tensor : file.names().stream().filter(file::canRead).toList()) {
                    bytes += file.stream(tensor).byteSize();
                    assertThat(file.read(tensor).shape()).isEqualTo(file.shape(tensor));
                }
                read++;
            } catch (IOException refusal) {
                assertThat(refusal.getMessage()).startsWith(path + ": ").doesNotContainPattern("\\p{Cc}");
            }
            assertThat(bytes + threads.getCurrentThreadAllocatedBytes() - before)
                    .as("trial %d", trial)
                    .isLessThan(64 << 20);
        }
        assertThat(read).isBetween(trials / 20, trials * 19 / 20);
    }

    /** Changes bytes, to any value or to one from elsewhere in the file, or moves a stretch of it. */
    private static byte[] mutated(byte[] original, Random random) {
        byte[] bytes = original.clone();
        for (int edits = random.nextInt(1, 4); edits > 0; edits--) {
            int length = random.nextInt(4) == 0 ? random.nextInt(1, 40) : 1;
            int at = random.nextInt(bytes.length - length);
            if (length == 1 && random.nextBoolean()) {
                bytes[at] = (byte) random.nextInt();
            } else {
                System.arraycopy(original, random.nextInt(bytes.length - length), bytes, at, length);
            }
        }
        return bytes;
    }
}
