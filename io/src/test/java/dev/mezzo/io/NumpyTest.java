package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class NumpyTest {
    @TempDir
    Path directory;

    @ParameterizedTest
    @ValueSource(strings = {"float64", "float32", "float16", "int64", "int32", "uint8", "bool"})
    void readsAndWritesEachDtypeAsNumpyDoes(String name) throws IOException {
        Tensor tensor = Npy.load(Samples.python(name + ".npy"));
        assertThat(tensor.dtype()).isEqualTo(DType.parse(name));
        assertThat(tensor.shape()).isEqualTo(Shape.of(2, 3));
        assertThat(tensor.toDoubleArray()).containsExactly(Samples.matrix(name.equals("bool")));

        Npy.save(directory.resolve("a.npy"), tensor);
        assertThat(directory.resolve("a.npy")).hasSameBinaryContentAs(Samples.python(name + ".npy"));
    }

    @Test
    void rowsThatComeInPartsGiveTheFileOfTheWholeMatrix(@TempDir Path folder) throws IOException {
        Tensor whole = Tensor.arange(3000).reshape(1000, 3);
        Npy.save(folder.resolve("whole.npy"), whole);
        Iterator<Tensor> parts = whole.split(300, 0).iterator();

        long rows = Npy.saveRows(
                Output.to(folder.resolve("parts.npy")), DType.I64, 3, () -> parts.hasNext() ? parts.next() : null);

        assertThat(rows).isEqualTo(1000);
        assertThat(folder.resolve("parts.npy")).hasSameBinaryContentAs(folder.resolve("whole.npy"));
    }

    @Test
    void readsAndWritesAScalarAsNumpyDoes() throws IOException {
        assertThat(Npy.load(Samples.python("scalar.npy")).shape()).isEqualTo(Shape.of());
        Npy.save(directory.resolve("a.npy"), Tensor.scalar(2.5f));
        assertThat(directory.resolve("a.npy")).hasSameBinaryContentAs(Samples.python("scalar.npy"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"version-2", "version-3"})
    void readsLaterVersions(String name) throws IOException {
        try (TensorFile file = TensorFile.open(Samples.python(name + ".npy"))) {
            assertThat(file.names()).containsExactly(name);
            assertThat(file.read(name).toDoubleArray()).containsExactly(Samples.matrix(false));
        }
    }

    @ParameterizedTest
    @CsvSource({">i2, 258", ">i4, 16909060", ">i8, 72623859790382856", "<i2, 513", "|i1, 1", "u1, 1"})
    void readsEitherByteOrder(String descr, long expected) throws IOException {
        byte[] data = new byte[descr.charAt(descr.length() - 1) - '0'];
        for (int i = 0; i < data.length; i++) {
            data[i] = (byte) (i + 1);
        }
        assertThat(load("{'descr': '%s', 'fortran_order': False, 'shape': (1,)}".formatted(descr), data)
                        .toLongArray())
                .containsExactly(expected);
    }

    @Test
    void readsBigEndianColumnMajorArraysOfManyPieces() throws IOException {
        ByteBuffer data = ByteBuffer.allocate(4 * 3 * 301 * 302);
        float[] expected = new float[3 * 301 * 302];
        for (int i = 0; i < expected.length; i++) {
            expected[i] = (float) i;
            int first = i / (301 * 302);
            data.putFloat(4 * (first + 3 * (i / 302 % 301) + 3 * 301 * (i % 302)), expected[i]);
        }
        Tensor tensor = load("{'descr': '>f4', 'fortran_order': True, 'shape': (3, 301, 302), }", data.array());
        assertThat(tensor.shape()).isEqualTo(Shape.of(3, 301, 302));
        assertThat(tensor.toFloatArray()).isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{\"shape\":(1,2),\"fortran_order\":False,\"descr\":\"|u1\"}",
                "{u'descr': u'|u1', u'fortran_order': False, u'shape': (1L, 2L), }",
                "{ 'fortran_order' : True ,\n 'descr' : '<u1' , 'shape' : ( 1 , 2 , ) }   "
            })
    void readsOtherSpellingsOfTheHeader(String dictionary) throws IOException {
        Tensor tensor = load(dictionary, new byte[] {5, 6});
        assertThat(tensor.shape()).isEqualTo(Shape.of(1, 2));
        assertThat(tensor.toIntArray()).containsExactly(5, 6);
    }

    @Test
    void readsCompressedArchives() throws IOException {
        Map<String, Tensor> arrays = Npz.load(Samples.python("compressed.npz"));
        assertThat(arrays.keySet()).containsExactly("a", "b");
        assertThat(arrays.values()).extracting(Tensor::dtype).containsExactly(DType.F32, DType.I64);
        assertThat(arrays.values())
                .allSatisfy(array -> assertThat(array.toDoubleArray()).containsExactly(Samples.matrix(false)));
    }

    @Test
    void writesAZipOfNpyFiles() throws IOException {
        Path file = directory.resolve("a.npz");
        Tensor strided = Tensor.of(new float[] {0, 3, 1, 4, 2, 6}, 3, 2).transpose(0, 1);
        Npz.save(file, Map.of("层/w", strided, "none", Tensor.zeros(DType.I16, 0), "flat", Tensor.zeros(0, 3)));

        try (ZipFile zip = new ZipFile(file.toFile())) {
            assertThat(zip.getInputStream(zip.getEntry("层/w.npy")))
                    .hasBinaryContent(Files.readAllBytes(Samples.python("float32.npy")));
            assertThat(zip.getInputStream(zip.getEntry("none.npy")))
                    .asString(UTF_8)
                    .contains("'<i2'", "(0,)");
        }
        assertThat(Npz.load(file).get("flat").shape()).isEqualTo(Shape.of(0, 3));
        Npz.save(file, Map.of());
        assertThat(Npz.load(file)).isEmpty();
    }

    @Test
    void storesMembersAsNumpyDoes() throws IOException {
        Path file = directory.resolve("a.npz");
        Npz.save(file, Map.of("a", Tensor.arange(TensorStream.PIECE + 1), "b", Tensor.ones(3)));
        // This reader goes by each member's own header, and checks the size and checksum that it finds there.
        try (ZipInputStream zip = new ZipInputStream(Files.newInputStream(file))) {
            for (int member = 0; member < 2; member++) {
                ZipEntry entry = zip.getNextEntry();
                assertThat(entry.getMethod()).isEqualTo(ZipEntry.STORED);
                assertThat(zip.readAllBytes()).hasSize((int) entry.getCompressedSize());
            }
        }
        assertThat(Npz.load(file).get("b").toFloatArray()).containsExactly(1, 1, 1);
    }

    @Test
    void refusesToWriteWhatNumpyCannotHold() {
        Path npz = directory.resolve("a.npz");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Npz.save(npz, Map.of("x", Tensor.zeros(DType.BF16, 1))))
                .withMessageContainingAll("a.npz", "BF16", "safetensors");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Npz.save(npz, Map.of("x\0y", Tensor.zeros(1))))
                .withMessageContaining("NUL");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> TensorFile.write(npz, Map.of(), Map.of("k", "v")))
                .withMessageContaining("no metadata");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> TensorFile.write(directory.resolve("a.NPY"), Map.of(), Map.of()))
                .withMessageContaining("one tensor, not 0");
        assertThat(directory).isEmptyDirectory();
    }

    private Tensor load(String dictionary, byte[] data) throws IOException {
        return Npy.load(Files.write(directory.resolve("a.npy"), Samples.npy(1, dictionary, data)));
    }
}
