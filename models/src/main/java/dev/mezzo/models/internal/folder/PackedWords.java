package dev.mezzo.models.internal.folder;

import dev.mezzo.core.DType;
import dev.mezzo.io.TensorStream;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** compressed-tensors stores integer codes in 32-bit words, the first in the lowest bits. That is the order of their bytes here. */
final class PackedWords {
    private PackedWords() {}

    /** Returns rows of bytes as rows of I32, filled up with zeros. */
    static Tensor of(Tensor bytes) {
        try (var _ = MemoryScope.open()) {
            long words = Math.ceilDiv(bytes.size(1), Integer.BYTES);
            Tensor padded = bytes.pad(0, Integer.BYTES * words - bytes.size(1));
            return reinterpreted(padded, DType.I32, words).keep();
        }
    }

    /** Reads rows of I32 as rows of so many bytes, a few rows at a time. */
    static Tensor toBytes(TensorStream words, long rowBytes) throws IOException {
        if (words.shape().rank() != 2 || words.shape().size(1) != Math.ceilDiv(rowBytes, Integer.BYTES)) {
            throw new IllegalArgumentException("its words have the shape " + words.shape());
        }
        Tensor bytes = Tensor.zeros(DType.U8, words.shape().size(0), rowBytes);
        words.forEachRows((piece, first) -> bytes.slice(0, first, first + piece.size(0))
                .copyInPlace(reinterpreted(piece, DType.U8, Integer.BYTES * piece.size(1))
                        .slice(1, 0, rowBytes)));
        return bytes;
    }

    private static Tensor reinterpreted(Tensor rows, DType dtype, long columns) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment bits = arena.allocate(rows.numel() * rows.dtype().byteSize());
            rows.copyTo(bits);
            return Tensor.copyOf(bits, dtype, rows.size(0), columns);
        }
    }
}
