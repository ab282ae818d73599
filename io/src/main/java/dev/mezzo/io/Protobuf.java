package dev.mezzo.io;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;

/** A message in the wire format of protocol buffers, written a field at a time. */
final class Protobuf {
    private static final int VARINT = 0;
    private static final int FIXED_64 = 1;
    private static final int DELIMITED = 2;
    private static final int FIXED_32 = 5;

    private final ByteArrayOutputStream bytes = new ByteArrayOutputStream();

    Protobuf integer(int field, long value) {
        return key(field, VARINT).varint(value);
    }

    Protobuf float32(int field, float value) {
        return key(field, FIXED_32).raw(buffer(Float.BYTES).putFloat(value).array());
    }

    Protobuf float64(int field, double value) {
        return key(field, FIXED_64).raw(buffer(Double.BYTES).putDouble(value).array());
    }

    Protobuf packed(int field, double[] values) {
        ByteBuffer all = ByteBuffer.allocate(Double.BYTES * values.length);
        all.order(LITTLE_ENDIAN).asDoubleBuffer().put(values);
        return delimited(field, all.array());
    }

    Protobuf text(int field, String value) {
        return delimited(field, value.getBytes(UTF_8));
    }

    Protobuf message(int field, Protobuf value) {
        return delimited(field, value.toBytes());
    }

    byte[] toBytes() {
        return bytes.toByteArray();
    }

    private Protobuf delimited(int field, byte[] value) {
        return key(field, DELIMITED).varint(value.length).raw(value);
    }

    private Protobuf key(int field, int type) {
        return varint(8L * field + type);
    }

    private Protobuf varint(long value) {
        long rest = value;
        for (; rest >>> 7 != 0; rest >>>= 7) {
            bytes.write((int) rest | 0x80);
        }
        bytes.write((int) rest);
        return this;
    }

    private Protobuf raw(byte[] value) {
        bytes.writeBytes(value);
        return this;
    }

    private static ByteBuffer buffer(int size) {
        return ByteBuffer.allocate(size).order(LITTLE_ENDIAN);
    }
}
