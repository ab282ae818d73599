package dev.mezzo.io;

import dev.mezzo.core.Shape;
import dev.mezzo.io.TensorStream.Receiver;
import dev.mezzo.io.TorchObjects.Storage;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;

/** A tensor as PyTorch stores it: elements of a storage, from an offset on, at some strides. */
final class StorageView {
    private static final int BYTES_PER_READ = 1 << 20;

    final Storage storage;
    final ElementType type;
    final Shape shape;
    private final long offset;
    private final long[] strides;

    StorageView(Storage storage, ElementType type, long offset, Shape shape, long[] strides) {
        this.storage = storage;
        this.type = type;
        this.offset = offset;
        this.shape = shape;
        this.strides = strides.clone();
    }

    private int elementSize() {
        return type.bits() / Byte.SIZE;
    }

    boolean fitsItsStorage() {
        try {
            return firstByte() + byteSpan() <= storage.byteSize();
        } catch (ArithmeticException _) {
            return false;
        }
    }

    long firstByte() {
        return shape.numel() == 0 ? 0 : offset * elementSize();
    }

    /** Returns the number of bytes from the first element to the end of the last. */
    long byteSpan() {
        if (shape.numel() == 0) {
            return 0;
        }
        long end = offset + 1;
        for (int dim = 0; dim < strides.length; dim++) {
            end = Math.addExact(end, Math.multiplyExact(shape.size(dim) - 1, strides[dim]));
        }
        return Math.multiplyExact(end, elementSize()) - firstByte();
    }

    private boolean isContiguous() {
        long expected = 1;
        for (int dim = strides.length - 1; dim >= 0; dim--) {
            if (shape.size(dim) > 1 && strides[dim] != expected) {
                return false;
            }
            expected *= shape.size(dim);
        }
        return true;
    }

    /** Sends the elements in row-major order. The input stands at {@link #firstByte}, and all of the span is read. */
    void send(Origin origin, Input input, ByteOrder order, Receiver receiver) throws IOException {
        if (shape.numel() == 0 || isContiguous()) {
            RawElements.read(input, type.word(), order, type.words(shape), receiver);
            return;
        }
        // One row may be scattered over all of the span, so that is read whole. Another thread may fill it.
        try (Arena arena = Arena.ofShared()) {
            MemorySegment span = arena.allocate(byteSpan());
            for (long at = 0; at < span.byteSize(); at += BYTES_PER_READ) {
                input.fill(span.asSlice(at, Math.min(BYTES_PER_READ, span.byteSize() - at))
                        .asByteBuffer());
            }
            long words = type.words(Shape.of());
            for (long first = 0; first < shape.numel(); first += TensorStream.PIECE) {
                int count = (int) Math.min(TensorStream.PIECE, shape.numel() - first);
                long before = first * words;
                RawElements.read(
                        Input.of(origin, new ByteArrayInputStream(gather(span, first, count))),
                        type.word(),
                        order,
                        count * words,
                        (piece, start) -> receiver.accept(piece, before + start));
            }
        }
    }

    private byte[] gather(MemorySegment span, long first, int count) {
        int size = elementSize();
        byte[] bytes = new byte[count * size];
        MemorySegment target = MemorySegment.ofArray(bytes);
        long[] sizes = shape.toArray();
        for (long i = 0; i < count; i++) {
            long rest = first + i;
            long place = 0;
            for (int dim = sizes.length - 1; dim >= 0; dim--) {
                place += rest % sizes[dim] * strides[dim];
                rest /= sizes[dim];
            }
            MemorySegment.copy(span, place * size, target, i * size, size);
        }
        return bytes;
    }
}
