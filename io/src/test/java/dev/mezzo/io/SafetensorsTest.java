package dev.mezzo.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.mezzo.core.DType;
import dev.mezzo.core.Memory;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class SafetensorsTest {
    private Path file;

    @BeforeEach
    void chooseFile(@TempDir Path directory) {
        file = directory.resolve("a.safetensors");
    }

    @Test
    void readsEveryDtypeThatPythonWrote() throws IOException {
        try (TensorFile python = TensorFile.open(Samples.python("every-dtype.safetensors"))) {
            assertThat(python.metadata()).isEqualTo(Map.of("format", "pt", "note", "café \"quoted\"\n"));
            assertThat(python.names().stream().map(python::dtype)).containsExactlyInAnyOrder(DType.values());
            for (String name : python.names()) {
                Tensor tensor = python.read(name);
                assertThat(tensor.dtype()).isEqualTo(DType.parse(name));
                assertThat(tensor.shape()).isEqualTo(Shape.of(2, 3)).isEqualTo(python.shape(name));
                assertThat(tensor.toDoubleArray()).containsExactly(Samples.matrix(name.equals("bool")));
            }
        }
    }

    @Test
    void readsAndWritesOddShapesAndNamesAsPythonDoes() throws IOException {
        Path python = Samples.python("odd-shapes-and-names.safetensors");
        Map<String, Tensor> tensors = Safetensors.load(python);
        assertThat(tensors.keySet()).containsExactly("empty", "scalar", "层.0/\"w\"");
        assertThat(tensors.values().stream().map(Tensor::shape))
                .containsExactly(Shape.of(0, 3), Shape.of(), Shape.of(2, 3));
        assertThat(tensors.get("scalar").item()).isEqualTo(2.5);

        Safetensors.save(file, tensors, Map.of());
        assertThat(file).hasSameBinaryContentAs(python);
    }

    @Test
    void readsAndWritesNoTensorsAsPythonDoes() throws IOException {
        Path python = Samples.python("no-tensors.safetensors");
        assertThat(Safetensors.load(python)).isEmpty();
        Safetensors.save(file, Map.of(), Map.of());
        assertThat(file).hasSameBinaryContentAs(python);
    }

    @ParameterizedTest
    @EnumSource(value = DType.class, mode = EnumSource.Mode.EXCLUDE, names = "BOOL")
    void keepsEveryBitAcrossPieces(DType dtype) throws IOException {
        int count = TensorStream.PIECE + 5;
        byte[] bits = new byte[count * dtype.byteSize()];
        new Random(1).nextBytes(bits);
        Safetensors.save(file, Map.of("x", Tensor.copyOf(MemorySegment.ofArray(bits), dtype, count)), Map.of());

        assertThat(Files.readAllBytes(file)).endsWith(bits);
        assertThat(Samples.bits(Safetensors.load(file).get("x"))).isEqualTo(bits);
    }

    @Test
    void savesTheLogicalValuesOfStridedSharedAndEmptyTensors() throws IOException {
        Tensor matrix = Tensor.of(new float[] {1, 2, 3, 4, 5, 6}, 2, 3).requiresGrad(true);
        Safetensors.save(
                file,
                Map.of("a", matrix, "b", matrix, "transposed", matrix.transpose(0, 1), "none", Tensor.zeros(0)),
                Map.of());

        Map<String, Tensor> loaded = Safetensors.load(file);
        assertThat(loaded.get("a").toFloatArray()).containsExactly(1, 2, 3, 4, 5, 6);
        assertThat(loaded.get("b").toFloatArray()).containsExactly(1, 2, 3, 4, 5, 6);
        assertThat(loaded.get("transposed").toFloatArray()).containsExactly(1, 4, 2, 5, 3, 6);
        assertThat(loaded.get("transposed").shape()).isEqualTo(Shape.of(3, 2));
        assertThat(loaded.get("none").shape()).isEqualTo(Shape.of(0));
    }

    @Test
    void keepsTheOrderOfNamesAndAlignsElements() throws IOException {
        Map<String, Tensor> tensors = new LinkedHashMap<>();
        tensors.put("z", Tensor.zeros(DType.U8, 3));
        tensors.put("a", Tensor.zeros(DType.F64, 1));
        Safetensors.save(file, tensors, Map.of("k", "v"));

        String header = "{'__metadata__':{'k':'v'},'z':{'dtype':'U8','shape':[3],'data_offsets':[8,11]},"
                + "'a':{'dtype':'F64','shape':[1],'data_offsets':[0,8]}}";
        assertThat(file).hasBinaryContent(Samples.safetensors(header + " ".repeat(-header.length() & 7), 11));
        assertThat(Safetensors.load(file).keySet()).containsExactly("z", "a");
    }

    @Test
    void acceptsWhatOtherWritersMayAdd() throws IOException {
        String header = " {'__metadata__':null, 'x':{'data_offsets':[0,2],'more':{'a':[1]},'shape':[2],'dtype':'U8'}}";
        // This length makes the file start as a pickle does.
        Files.write(file, Samples.safetensors(header + " ".repeat(0x0280 - header.length()), 2));
        assertThat(Safetensors.load(file).get("x").toIntArray()).containsExactly(0, 0);
    }

    @Test
    void readsBeyondFourGigabytes() throws IOException {
        byte[] header = Samples.safetensors(
                "{'hole':{'dtype':'U8','shape':[5000000000],'data_offsets':[0,5000000000]},"
                        + "'x':{'dtype':'I8','shape':[2],'data_offsets':[5000000000,5000000002]}}",
                0);
        try (RandomAccessFile sparse = new RandomAccessFile(file.toFile(), "rw")) {
            sparse.write(header);
            sparse.seek(header.length + 5_000_000_000L);
            sparse.write(new byte[] {7, -9});
        }
        try (TensorFile opened = TensorFile.open(file)) {
            assertThat(opened.stream("hole").byteSize()).isEqualTo(5_000_000_000L);
            assertThat(opened.read("x").toIntArray()).containsExactly(7, -9);
        }
    }

    @Test
    void loadsIntoTheCallersScope() throws IOException {
        Memory.trim();
        long before = Memory.liveBytes();
        Tensor loaded;
        try (var _ = MemoryScope.open()) {
            loaded = Safetensors.load(Samples.python("every-dtype.safetensors")).get("float32");
            assertThat(loaded.toDoubleArray()).containsExactly(Samples.matrix(false));
        }
        assertThatIllegalStateException().isThrownBy(loaded::toDoubleArray);
        assertThat(Memory.liveBytes()).isLessThanOrEqualTo(before);
    }

    @Test
    void explainsMisuse() throws IOException {
        TensorFile closed = TensorFile.open(Samples.python("every-dtype.safetensors"));
        closed.close();
        assertThatIllegalStateException().isThrownBy(() -> closed.read("bool")).withMessageContaining("is closed");
        assertThatIllegalArgumentException().isThrownBy(() -> closed.shape("x")).withMessageContaining("no tensor 'x'");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Safetensors.save(file, Map.of("__metadata__", Tensor.zeros(1)), Map.of()))
                .withMessageContaining("reserves");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Safetensors.save(file, Map.of(), Map.of("k", "😀".substring(1))))
                .withMessageContaining("surrogate");
        assertThat(file).doesNotExist();
    }
}
