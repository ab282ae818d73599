package dev.mezzo.cli.files;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** A safetensors file with the tensor "codes" of four bytes, and the F32 "scale", [0.5]. */
final class QuantisedFile {
    private QuantisedFile() {}

    static byte[] bytes(String type, int count) {
        byte[] header = """
                {"codes": {"dtype": "%s", "shape": [%d], "data_offsets": [0, 4]},
                 "scale": {"dtype": "F32", "shape": [1], "data_offsets": [4, 8]}}
                """.formatted(type, count).getBytes(UTF_8);
        return ByteBuffer.allocate(8 + header.length + 8)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putLong(header.length)
                .put(header)
                .putInt(-2)
                .putFloat(0.5f)
                .array();
    }
}
