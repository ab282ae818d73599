package dev.mezzo.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Files that hold types for which Mezzo has no dtype. scripts/fixtures/foreign_dtypes.py writes them. */
class ForeignTypesTest {
    @TempDir
    Path directory;

    @ParameterizedTest
    @ValueSource(strings = {"foreign.safetensors", "foreign.npz", "foreign-big-endian-fortran.npz"})
    void listsEveryTensorAndReadsThoseThatItCan(String sample) throws IOException {
        try (TensorFile file = TensorFile.open(Samples.python(sample))) {
            assertThat(file.names().stream().filter(file::canRead)).containsExactlyInAnyOrder("w", "u16", "u32");
            assertThat(file.names().stream().map(file::typeName)).contains("F32", "U16", "U32", "U64", "C64");
            assertThat(file.names().stream().map(file::shape)).containsOnly(Shape.of(2, 3));
            assertThat(file.read("w").toDoubleArray()).containsExactly(Samples.matrix(false));

            String refusal = sample + ": tensor 'u64': Mezzo has no dtype U64";
            assertThatIOException().isThrownBy(() -> file.read("u64")).withMessageContaining(refusal);
            assertThatIOException()
                    .isThrownBy(() -> file.stream("u64").forEach((_, _) -> {}))
                    .withMessageContaining(refusal);
            assertThatExceptionOfType(UncheckedIOException.class)
                    .isThrownBy(() -> file.dtype("u64"))
                    .withMessageContaining(refusal);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"foreign.safetensors", "foreign.npz", "foreign-big-endian-fortran.npz"})
    void widensUnsignedIntegersWithoutLoss(String sample) throws IOException {
        try (TensorFile file = TensorFile.open(Samples.python(sample))) {
            assertThat(List.of(file.dtype("u16"), file.read("u16").dtype())).containsOnly(DType.I32);
            assertThat(file.read("u16").toLongArray()).containsExactly(40_000, 40_001, 40_002, 40_003, 40_004, 40_006);
            assertThat(List.of(file.dtype("u32"), file.read("u32").dtype())).containsOnly(DType.I64);
            assertThat(file.read("u32").toLongArray()).containsExactly(4_294_967_295L, 1, 2, 3, 4, 6);
        }
    }

    @Test
    void readsEveryU16FromAnNpyFile() throws IOException {
        ByteBuffer data = ByteBuffer.allocate(2 << 16);
        IntStream.range(0, 1 << 16).forEach(value -> data.putShort((short) value));
        byte[] npy = Samples.npy(1, "{'descr': '>u2', 'fortran_order': False, 'shape': (65536,)}", data.array());
        assertThat(Npy.load(Files.write(directory.resolve("ids.npy"), npy)).toIntArray())
                .isEqualTo(IntStream.range(0, 1 << 16).toArray());
    }

    @Test
    void listsTheMembersOfAnArchiveThatAreNotArrays() throws IOException {
        try (TensorFile file = TensorFile.open(Samples.python("saved/other-members.npz"))) {
            assertThat(file.names()).containsExactly("w", "meta.json", "vocab.pkl", "__MACOSX/._w");
            assertThat(file.names().stream().filter(file::canCopy)).containsExactly("w");
            assertThat(file.read("w").toDoubleArray()).containsExactly(Samples.matrix(false));
            assertThatIOException().isThrownBy(() -> file.read("meta.json")).withMessageContaining("not an npy array");
        }
    }

    @Test
    void loadingAWholeFileLeavesNoTensorOut() {
        assertThatIOException()
                .isThrownBy(() -> Npz.load(Samples.python("foreign.npz")))
                .withMessageContaining("'u64': Mezzo has no dtype U64");
        assertThatIOException()
                .isThrownBy(() -> Safetensors.load(Samples.python("foreign.safetensors")))
                .withMessageContaining("has no dtype");
    }

    @ParameterizedTest
    @CsvSource({"foreign.safetensors, 5", "foreign.npz, 6", "foreign-big-endian-fortran.npz, 6"})
    void copiesToTheBytesThatNumpyWrites(String sample, int count) throws IOException {
        try (ZipFile copy = new ZipFile(copy(Samples.python(sample), "copy.npz").toFile());
                ZipFile numpy = new ZipFile(Samples.python("foreign.npz").toFile())) {
            assertThat(copy.size()).isEqualTo(count);
            for (var entry : copy.stream().toList()) {
                assertThat(copy.getInputStream(entry))
                        .as(entry.getName())
                        .hasBinaryContent(numpy.getInputStream(numpy.getEntry(entry.getName()))
                                .readAllBytes());
            }
        }
    }

    @Test
    void copiesToTheBytesThatSafetensorsWrites() throws IOException {
        Path sample = Samples.python("foreign.safetensors");
        assertThat(copy(sample, "copy.safetensors")).hasSameBinaryContentAs(sample);
    }

    @ParameterizedTest
    @CsvSource({"F4, 2", "F6_E2M3, 3", "F8_E8M0, 4"})
    void copiesTheNarrowestFloats(String type, int size) throws IOException {
        byte[] bytes = Samples.safetensors(
                "{'x':{'dtype':'%s','shape':[4],'data_offsets':[0,%d]}}".formatted(type, size), size);
        bytes[bytes.length - 1] = 7;
        Path copy = copy(Files.write(directory.resolve("in"), bytes), "copy");
        assertThat(Files.readAllBytes(copy)).endsWith(Arrays.copyOfRange(bytes, bytes.length - size, bytes.length));
        try (TensorFile file = TensorFile.open(copy)) {
            assertThat(file.typeName("x")).isEqualTo(type);
        }
    }

    @Test
    void listsArraysThatAreNotNumbers() throws IOException {
        try (TensorFile file = TensorFile.open(Samples.python("not-numbers.npz"))) {
            assertThat(file.names().stream().map(file::typeName))
                    .containsExactly("F32", "text", "object", "record", "<M8[D]");
            assertThat(file.shape("table")).isEqualTo(Shape.of(2));
            assertThat(file.read("w").toDoubleArray()).containsExactly(Samples.matrix(false));
            assertThatIOException()
                    .isThrownBy(() -> file.read("settings"))
                    .withMessageContaining("tensor 'settings': this array holds pickled");
        }
    }

    @Test
    void writesNothingIfATensorCannotBeCopied() {
        assertThatIOException()
                .isThrownBy(() -> copy(Samples.python("not-numbers.npz"), "copy.npz"))
                .withMessageContaining("tensor 'labels': this array holds text");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> copy(Samples.python("foreign.npz"), "copy.safetensors"))
                .withMessageContaining("safetensors has no C128");
        assertThat(directory).isEmptyDirectory();
    }

    @Test
    void weightsMindOnlyAboutTheTensorsThatTheModelHas() throws IOException {
        Weights weights = Weights.from(Samples.python("foreign.safetensors"));
        Tensor w = Tensor.zeros(2, 3);
        assertThatIOException()
                .isThrownBy(() -> weights.loadMatchingInto(() -> Map.of("w", w.detach(), "u64", w.zerosLike())))
                .withMessageContaining("'u64': Mezzo has no dtype U64");
        assertThat(w.toDoubleArray()).containsOnly(0);

        List<String> extra =
                weights.loadMatchingInto(() -> Map.of("w", w.detach())).extra();
        assertThat(extra).containsExactlyInAnyOrder("u16", "u32", "u64", "c64");
        assertThat(w.toDoubleArray()).containsExactly(Samples.matrix(false));
    }

    private Path copy(Path from, String name) throws IOException {
        try (TensorFile file = TensorFile.open(from)) {
            Map<String, TensorStream> tensors = new LinkedHashMap<>();
            file.names().forEach(tensor -> tensors.put(tensor, file.stream(tensor)));
            TensorFile.write(directory.resolve(name), tensors, file.metadata());
        }
        return directory.resolve(name);
    }
}
