package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.io.TensorStream.Receiver;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.WritableByteChannel;

/** Moves packed elements between files and tensors, through a buffer of one piece. */
final class RawElements {
    private RawElements() {}

    static void read(Input input, DType dtype, ByteOrder order, long count, Receiver receiver) throws IOException {
        // Shared, because another thread may fill the buffer.
        try (Arena arena = Arena.ofShared()) {
            MemorySegment buffer = buffer(arena, dtype, count);
            for (long start = 0; start < count; start += TensorStream.PIECE) {
                long length = Math.min(TensorStream.PIECE, count - start);
                MemorySegment bits = buffer.asSlice(0, length * dtype.byteSize());
                input.fill(bits.asByteBuffer());
                reorder(bits, dtype, order);
                try (var _ = MemoryScope.open()) {
                    receiver.accept(Tensor.copyOf(bits, dtype, length), start);
                }
            }
        }
    }

    /** Writes little-endian elements. */
    static void write(TensorStream tensor, WritableByteChannel out) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            DType dtype = tensor.type().word();
            MemorySegment buffer = buffer(arena, dtype, tensor.type().words(tensor.shape()));
            tensor.words().sendTo((piece, _) -> {
                MemorySegment bits = buffer.asSlice(0, piece.numel() * dtype.byteSize());
                piece.copyTo(bits);
                reorder(bits, dtype, ByteOrder.LITTLE_ENDIAN);
                write(bits.asByteBuffer(), out);
            });
        }
    }

    static void write(ByteBuffer bytes, WritableByteChannel out) throws IOException {
        while (bytes.hasRemaining()) {
            out.write(bytes);
        }
    }

    private static MemorySegment buffer(Arena arena, DType dtype, long count) {
        return arena.allocate(Math.min(TensorStream.PIECE, count) * dtype.byteSize(), Long.BYTES);
    }

    /** Changes between the machine's byte order and a file's, which is the same swap either way. */
    private static void reorder(MemorySegment bits, DType dtype, ByteOrder order) {
        if (dtype.byteSize() > 1 && !order.equals(ByteOrder.nativeOrder())) {
            ValueLayout element = switch (dtype.byteSize()) {
                case 2 -> ValueLayout.JAVA_SHORT;
                case 4 -> ValueLayout.JAVA_INT;
                default -> ValueLayout.JAVA_LONG;
            };
            MemorySegment.copy(bits, element.withOrder(order), 0, bits, element, 0, bits.byteSize() / dtype.byteSize());
        }
    }
}
