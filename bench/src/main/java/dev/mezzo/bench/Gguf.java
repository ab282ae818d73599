package dev.mezzo.bench;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.SplittableRandom;

/** Writes a decoder with random weights in llama.cpp's file format. */
final class Gguf {
    private static final int ALIGNMENT = 32;
    private static final int BLOCK = 32;

    /** GGUF's numbers for the types of settings. */
    private static final int UINT32 = 4, FLOAT32 = 6, STRING = 8;

    /** How a tensor is stored, with GGML's number for that and the bytes of 32 values. */
    enum Type {
        F32(0, 128),
        F16(1, 64),
        BF16(30, 64),
        Q8_0(8, 34),
        Q4_0(2, 18);

        private final int number;
        private final int blockBytes;

        Type(int number, int blockBytes) {
            this.number = number;
            this.blockBytes = blockBytes;
        }
    }

    private final ByteBuffer header = ByteBuffer.allocate(1 << 16).order(ByteOrder.LITTLE_ENDIAN);

    private Gguf() {}

    static void write(Path file, Architecture model, Type matrices) throws IOException {
        try (OutputStream out = Files.newOutputStream(file)) {
            out.write(new Gguf().header(model, matrices));
            byte[] ones = values(Type.F32), random = values(matrices);
            for (Architecture.Weight weight : model.weights()) {
                byte[] values = weight.shape().size() == 1 ? ones : random;
                for (long left = bytes(weight, matrices); left > 0; left -= values.length) {
                    out.write(values, 0, (int) Math.min(left, values.length));
                }
            }
        }
    }

    private static Type typeOf(Architecture.Weight weight, Type matrices) {
        return weight.shape().size() == 1 ? Type.F32 : matrices;
    }

    private static long bytes(Architecture.Weight weight, Type matrices) {
        long count = weight.shape().stream().mapToLong(size -> size).reduce(1, Math::multiplyExact);
        return Math.ceilDiv(count / BLOCK * typeOf(weight, matrices).blockBytes, ALIGNMENT) * ALIGNMENT;
    }

    private byte[] header(Architecture model, Type matrices) {
        Map<String, Integer> sizes = Map.of(
                "context_length", Architecture.POSITIONS,
                "vocab_size", model.vocabulary(),
                "embedding_length", model.width(),
                "feed_forward_length", model.inner(),
                "block_count", model.blocks(),
                "attention.head_count", model.heads(),
                "attention.head_count_kv", model.keyHeads(),
                "attention.key_length", model.headWidth(),
                "attention.value_length", model.headWidth());
        header.put("GGUF".getBytes(StandardCharsets.UTF_8))
                .putInt(3)
                .putLong(model.weights().size())
                .putLong(sizes.size() + 3L);
        text("general.architecture").putInt(STRING);
        text(model.type());
        text("tokenizer.ggml.model").putInt(STRING);
        text("none");
        text(model.type() + ".attention.layer_norm_rms_epsilon").putInt(FLOAT32).putFloat(1e-5f);
        sizes.forEach(
                (name, size) -> text(model.type() + "." + name).putInt(UINT32).putInt(size));
        long offset = 0;
        for (Architecture.Weight weight : model.weights()) {
            text(weight.ggufName()).putInt(weight.shape().size());
            weight.shape().reversed().forEach(header::putLong);
            header.putInt(typeOf(weight, matrices).number).putLong(offset);
            offset += bytes(weight, matrices);
        }
        return Arrays.copyOf(header.array(), Math.ceilDiv(header.position(), ALIGNMENT) * ALIGNMENT);
    }

    private ByteBuffer text(String text) {
        return header.putLong(text.length()).put(text.getBytes(StandardCharsets.UTF_8));
    }

    /** Returns whole blocks, to be repeated: ones in f32, and otherwise values of about 0.02. */
    private static byte[] values(Type type) {
        ByteBuffer values = ByteBuffer.allocate(4096 * type.blockBytes).order(ByteOrder.LITTLE_ENDIAN);
        SplittableRandom random = new SplittableRandom(0);
        while (values.hasRemaining()) {
            float value = (float) (0.02 * random.nextGaussian());
            switch (type) {
                case F32 -> values.putFloat(1);
                case F16 -> values.putShort(Float.floatToFloat16(value));
                case BF16 -> values.putShort((short) (Float.floatToRawIntBits(value) >>> 16));
                case Q8_0, Q4_0 -> {
                    byte[] codes = new byte[type.blockBytes - Short.BYTES];
                    random.nextBytes(codes);
                    values.putShort(Float.floatToFloat16(value / (type == Type.Q8_0 ? 64 : 4)))
                            .put(codes);
                }
            }
        }
        return values.array();
    }
}
