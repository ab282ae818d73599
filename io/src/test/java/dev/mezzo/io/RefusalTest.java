package dev.mezzo.io;

import static dev.mezzo.io.Samples.npy;
import static dev.mezzo.io.Samples.safetensors;
import static dev.mezzo.io.Samples.zip;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class RefusalTest {
    private static final int FLAGS_FIELD = 8;
    private static final int CHECKSUM_FIELD = 16;
    private static final int SIZE_FIELD = 24;

    @TempDir
    Path directory;

    static Stream<Arguments> badFiles() throws IOException {
        String x = "'x':{'dtype':'U8','shape':[4],'data_offsets':[0,4]}";
        byte[] array = npy("'<f4'", "(1,)", 4);
        return Stream.of(
                arguments("only 0 bytes", new byte[0]),
                arguments("pickle", text("\u0080\u0002\u008a\nl\u00fc\u009cF\u00f9 j\u00a8P\u0019.")),
                arguments("pickle", zip(Map.of("archive/data.pkl", new byte[4], "archive/version", new byte[1]))),
                arguments("git lfs pull", text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")),
                arguments("download the raw file", text("<!DOCTYPE html><html>")),
                arguments("ends in .json", text("{\n  \"metadata\": {\"total_size\": 9}}")),
                arguments("not a safetensors, PyTorch, npy or npz", text("GGUF\3\0\0\0\1\0\0\0")),
                arguments("100000001 bytes, over the limit of 100 MB", text("\u0001\u00e1\u00f5\u0005\0\0\0\0{}")),
                arguments("18446744073709551615 bytes", text("\u00ff".repeat(8) + "{}")),
                arguments("needs 100000008 bytes", text("\0\u00e1\u00f5\u0005\0\0\0\0{}")),
                arguments("not valid UTF-8", text("\7\0\0\0\0\0\0\0{\"\u00ff\":1}")),
                arguments("not valid JSON", safetensors("{" + x, 4)),
                arguments("goes on", safetensors("{}{}", 0)),
                arguments("Duplicate", safetensors("{" + x + "," + x + "}", 4)),
                arguments("overlaps", safetensors("{" + x + "," + x.replace("'x'", "'y'") + "}", 4)),
                arguments("last 1 bytes belong to no tensor", safetensors("{" + x + "}", 5)),
                arguments("metadata 'k' is not a string", safetensors("{'__metadata__':{'k':1}}", 0)),
                arguments("metadata is not", safetensors("{'__metadata__':[]}", 0)),
                arguments("tensor '\\u001b[2J': its entry", safetensors("{'\\u001b[2J':1}", 0)),
                arguments("needs a dtype", safetensors("{'x':{'shape':[],'data_offsets':[0,4]}}", 4)),
                arguments("leaves a gap", tensor("U8", "[3]", "[1,4]")),
                arguments("takes 8 bytes", tensor("F32", "[2]", "[0,4]")),
                arguments("takes 4 bytes", tensor("F32", "[1]", "[4,0]")),
                arguments("dtype 'Q32' is unknown", tensor("Q32", "[1]", "[0,4]")),
                arguments("whole numbers", tensor("U8", "[-4]", "[0,4]")),
                arguments("whole numbers", tensor("U8", "[4.0]", "[0,4]")),
                arguments("whole numbers", tensor("U8", "4", "[0,4]")),
                arguments("whole numbers", tensor("U8", "[18446744073709551620]", "[0,4]")),
                arguments("too large", tensor("F32", "[4611686018427387905]", "[0,4]")),
                arguments("too large", tensor("U8", "[4294967296,4294967296]", "[0,0]")),
                arguments("at most 32 dimensions", tensor("U8", "[" + "1,".repeat(32) + "4]", "[0,4]")),
                arguments("truncated", tensor("U8", "[1000000000000]", "[0,1000000000000]")),
                arguments("pickled", npy("'|O'", "(1,)", 9)),
                arguments("structured", npy("[('a', '<f4')]", "(1,)", 4)),
                arguments("no dtype '<f16'", npy("'<f16'", "(1,)", 16)),
                arguments("no dtype ''", npy("''", "(1,)", 4)),
                arguments("holds text", npy("'<U16'", "(1,)", 64)),
                arguments("bfloat16", npy("'<V2'", "(1,)", 2)),
                arguments("whole numbers", npy("'<f4'", "(-1,)", 4)),
                arguments("too large", npy("'<f4'", "(4294967296, 4294967296)", 0)),
                arguments("too large", npy("'<f4'", "(99999999999999999999,)", 0)),
                arguments("truncated", npy("'<f4'", "(1000000000000,)", 4)),
                arguments("4 bytes follow", npy("'<f4'", "(1,)", 8)),
                arguments("not a dictionary", npy("__import__('os')", "(1,)", 4)),
                arguments("not a dictionary", npy("'<f4', 'descr': '<i4'", "(1,)", 4)),
                arguments("version 4.0", npy(4, "{}", new byte[0])),
                arguments("4294967295 bytes, over the limit", text("\u0093NUMPY\2\0\u00ff\u00ff\u00ff\u00ff")),
                arguments("holds no npy array", zip(Map.of("a.txt", text("some text")))),
                arguments("tensor 'b': this is not an npy", zip(Map.of("a.npy", array, "b.npy", text("some text")))),
                arguments("not packed with deflate", Files.readAllBytes(Samples.python("saved/bzip2.npz"))),
                arguments("not packed with deflate", Files.readAllBytes(Samples.python("saved/lzma.npz"))),
                arguments("encrypted entry", archiveWith(FLAGS_FIELD, 1)),
                arguments("unpack it if it is compressed", text("\037\213\10\0\0\0\0\0\0\3")),
                arguments(
                        "F4 [3] ends in the middle of a byte",
                        safetensors("{'x':{'dtype':'F4','shape':[3],'data_offsets':[0,2]}}", 2)),
                arguments("F6_E2M3 [5] ends in the middle of a byte", tensor("F6_E2M3", "[5]", "[0,4]")),
                arguments("twice", zip(Map.of("a", array, "a.npy", array))),
                arguments("more than the archive can hold", archiveWith(SIZE_FIELD, 2_000_000_000)));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("badFiles")
    void openingNamesTheFileAndTheCause(String cause, byte[] content) throws IOException {
        Path file = Files.write(directory.resolve("bad"), content);
        assertThatIOException()
                .isThrownBy(() -> TensorFile.open(file).close())
                .withMessageStartingWith(file + ": ")
                .withMessageContaining(cause);
    }

    @ParameterizedTest
    @ValueSource(strings = {"odd-shapes-and-names.safetensors", "float32.npy", "version-3.npy", "compressed.npz"})
    void openingRefusesEveryTruncation(String name) throws IOException {
        byte[] whole = Files.readAllBytes(Samples.python(name));
        for (int length = 0; length < whole.length; length++) {
            Path file = Files.write(directory.resolve("cut" + length), Arrays.copyOf(whole, length));
            assertThatIOException()
                    .isThrownBy(() -> TensorFile.open(file).close())
                    .withMessageContainingAll(file.toString(), "truncated");
        }
    }

    @Test
    void readingChecksAnArchivesChecksum() throws IOException {
        Path file = Files.write(directory.resolve("a.npz"), archiveWith(CHECKSUM_FIELD, 1));
        assertThatIOException().isThrownBy(() -> Npz.load(file)).withMessageContaining("checksum");
    }

    @Test
    void aReaderOfOneFormatNamesTheOthers() throws IOException {
        Path pickle = Files.write(directory.resolve("model.pt"), zip(Map.of("model/data.pkl", new byte[4])));
        assertThatIOException().isThrownBy(() -> Safetensors.load(pickle)).withMessageContaining("pickle");
        assertThatIOException()
                .isThrownBy(() -> Npy.load(Samples.python("compressed.npz")))
                .withMessageContaining("is npz, not npy");
        assertThatIOException().isThrownBy(() -> Npz.load(directory)).withMessageContaining("is a folder");
    }

    private static byte[] tensor(String dtype, String shape, String offsets) {
        return safetensors("{'x':{'dtype':'%s','shape':%s,'data_offsets':%s}}".formatted(dtype, shape, offsets), 4);
    }

    /** Returns an archive of one array, with a field of its central directory overwritten. */
    private static byte[] archiveWith(int field, int value) throws IOException {
        byte[] archive = zip(Map.of("a.npy", npy("'<f4'", "(1,)", 4)));
        int record = new String(archive, ISO_8859_1).lastIndexOf("PK\1\2");
        ByteBuffer.wrap(archive).order(ByteOrder.LITTLE_ENDIAN).putInt(record + field, value);
        return archive;
    }

    private static byte[] text(String text) {
        return text.getBytes(ISO_8859_1);
    }
}
