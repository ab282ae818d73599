package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.tensor.Tensor;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** Files that Python wrote, and files put together byte by byte from the formats' specifications. */
final class Samples {
    private Samples() {}

    /** Every matrix in these files is [[0, 1, 2], [3, 4, 6]], and every scalar 2.5. */
    static Path python(String name) {
        return Path.of("src/test/resources/python", name);
    }

    static double[] matrix(boolean bool) {
        return bool ? new double[] {0, 1, 1, 1, 1, 1} : new double[] {0, 1, 2, 3, 4, 6};
    }

    static byte[] bits(Tensor tensor) {
        byte[] bits = new byte[(int) tensor.numel() * tensor.dtype().byteSize()];
        tensor.copyTo(MemorySegment.ofArray(bits));
        return bits;
    }

    /** Single quotes in {@code json} stand for double ones. */
    static byte[] safetensors(String json, int dataBytes) {
        byte[] header = json.replace('\'', '"').getBytes(UTF_8);
        return ByteBuffer.allocate(8 + header.length + dataBytes)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putLong(header.length)
                .put(header)
                .array();
    }

    static byte[] npy(int version, String dictionary, byte[] data) {
        byte[] header = (dictionary + "\n").getBytes(ISO_8859_1);
        ByteBuffer file = ByteBuffer.allocate((version == 1 ? 10 : 12) + header.length + data.length)
                .order(ByteOrder.LITTLE_ENDIAN)
                .put(new byte[] {(byte) 0x93, 'N', 'U', 'M', 'P', 'Y', (byte) version, 0});
        if (version == 1) {
            file.putShort((short) header.length);
        } else {
            file.putInt(header.length);
        }
        return file.put(header).put(data).array();
    }

    static byte[] npy(String descr, String shape, int dataBytes) {
        return npy(
                1, "{'descr': %s, 'fortran_order': False, 'shape': %s, }".formatted(descr, shape), new byte[dataBytes]);
    }

    static byte[] zip(Map<String, byte[]> entries) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ZipOutputStream zip = new ZipOutputStream(bytes)) {
            for (var entry : entries.entrySet()) {
                zip.putNextEntry(new ZipEntry(entry.getKey()));
                zip.write(entry.getValue());
            }
        }
        return bytes.toByteArray();
    }
}
