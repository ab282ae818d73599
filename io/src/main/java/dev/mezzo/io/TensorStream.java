package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.zip.CRC32C;
import java.util.zip.CheckedOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * A tensor whose elements arrive piece by piece, so that it need not fit in memory. A piece is a vector of at most
 * 2^18 elements, and the pieces come in row-major order. A stream can be gone through any number of times.
 *
 * <p>The stream of a tensor that Mezzo {@linkplain TensorFile#canRead cannot read} has no dtype and gives no pieces, but
 * {@link TensorFile#write} copies it.
 */
public final class TensorStream {
    static final int PIECE = 1 << 18;

    /** Takes a stream's pieces. */
    @FunctionalInterface
    public interface Receiver {
        /** Takes the elements from index {@code start} on. The piece, and every tensor made here, is then freed. */
        void accept(Tensor piece, long start) throws IOException;
    }

    /** Changes a stream's pieces. */
    @FunctionalInterface
    public interface Mapper {
        /** Returns what replaces the elements from index {@code start} on. Every tensor made here is freed later. */
        Tensor apply(Tensor piece, long start) throws IOException;
    }

    interface Source {
        void sendTo(Receiver receiver) throws IOException;
    }

    private final ElementType type;
    private final Shape shape;
    private final Source words;

    /** Where the tensor is stored, if Mezzo cannot read it. */
    private final @Nullable Origin unreadable;

    TensorStream(DType dtype, Shape shape, Source source) {
        this.type = ElementType.of(dtype);
        this.shape = shape;
        this.words = source;
        this.unreadable = null;
    }

    TensorStream(Origin origin, ElementType type, Shape shape, Source words) {
        this.type = type;
        this.shape = shape;
        this.words = words;
        this.unreadable = type.isReadable() ? null : origin;
    }

    /** Returns the elements of a tensor of any layout, which must not be freed while the stream is in use. */
    public static TensorStream of(Tensor tensor) {
        return new TensorStream(tensor.dtype(), tensor.shape(), receiver -> {
            try (var _ = MemoryScope.open()) {
                split(tensor.detach(), 0, receiver);
            }
        });
    }

    static Map<String, TensorStream> ofEach(Map<String, Tensor> tensors) {
        Map<String, TensorStream> streams = new LinkedHashMap<>();
        tensors.forEach((name, tensor) -> streams.put(name, of(tensor)));
        return streams;
    }

    /** Cuts along the leading dimensions, since flattening a strided tensor would copy the whole of it. */
    private static void split(Tensor tensor, long start, Receiver receiver) throws IOException {
        if (tensor.numel() == 0) {
            return;
        }
        if (tensor.numel() <= PIECE) {
            receiver.accept(tensor.reshape(tensor.numel()), start);
            return;
        }
        long rows = tensor.size(0);
        long rowLength = tensor.numel() / rows;
        long step = Math.max(1, PIECE / rowLength);
        for (long row = 0; row < rows; row += step) {
            try (var _ = MemoryScope.open()) {
                Tensor part = step == 1 ? tensor.select(0, row) : tensor.slice(0, row, Math.min(row + step, rows));
                split(part, start + row * rowLength, receiver);
            }
        }
    }

    /**
     * Returns the type of the elements.
     *
     * @throws UncheckedIOException if Mezzo has no dtype for them
     */
    public DType dtype() {
        if (unreadable != null) {
            throw new UncheckedIOException(unreadable.refusal(type.problem()));
        }
        return type.dtype();
    }

    /** Returns the shape of the whole tensor. */
    public Shape shape() {
        return shape;
    }

    /** Returns the bytes that the whole tensor takes in a file, or 0 if its elements are not numbers. */
    public long byteSize() {
        return type.byteSize(shape);
    }

    /** Hands every piece to {@code receiver}. An empty tensor has none. */
    public void forEach(Receiver receiver) throws IOException {
        requireReadable();
        words.sendTo((piece, start) -> receiver.accept(type.decode(piece), start));
    }

    /**
     * As {@link #forEach}, with pieces that are matrices of whole rows along the last dimension, and {@code start} as the
     * index of the first row. A piece has at least one row, however long that is.
     */
    public void forEachRows(Receiver receiver) throws IOException {
        requireReadable();
        if (shape.numel() == 0) {
            return;
        }
        long columns = shape.rank() == 0 ? 1 : shape.size(-1);
        long room = Math.min(Math.max(PIECE / columns, 1) * columns, shape.numel());
        try (var _ = MemoryScope.open()) {
            Tensor buffer = Tensor.zeros(dtype(), room);
            forEach((piece, start) -> {
                for (long done = 0; done < piece.numel(); ) {
                    long filled = (start + done) % room;
                    long count = Math.min(room - filled, piece.numel() - done);
                    buffer.slice(0, filled, filled + count).copyInPlace(piece.slice(0, done, done + count));
                    done += count;
                    if (filled + count == room || start + done == shape.numel()) {
                        receiver.accept(
                                buffer.slice(0, 0, filled + count).reshape(-1, columns),
                                (start + done - filled - count) / columns);
                    }
                }
            });
        }
    }

    /**
     * Returns the stream whose pieces {@code mapper} makes from these as they are needed. Each must keep its length and
     * have the dtype {@code result}.
     */
    public TensorStream map(DType result, Mapper mapper) {
        return new TensorStream(
                result,
                shape,
                receiver -> forEach((piece, start) -> {
                    Tensor mapped = mapper.apply(piece, start);
                    if (mapped.dtype() != result || !mapped.shape().equals(piece.shape())) {
                        throw new IllegalArgumentException("map: a piece became %s %s; return %s %s"
                                .formatted(mapped.dtype(), mapped.shape(), result, piece.shape()));
                    }
                    receiver.accept(mapped, start);
                }));
    }

    /** Gathers the pieces into a new contiguous tensor, which belongs to the caller's memory scope. */
    public Tensor toTensor() throws IOException {
        requireReadable();
        try (var _ = MemoryScope.open()) {
            Tensor whole = Tensor.zeros(dtype(), shape.toArray());
            Tensor flat = whole.reshape(shape.numel());
            forEach((piece, start) ->
                    flat.slice(0, start, start + piece.numel()).copyInPlace(piece));
            return whole.keep();
        }
    }

    ElementType type() {
        return type;
    }

    /** Returns the pieces as they are stored, whether or not Mezzo knows what their bits mean. */
    Source words() {
        return words;
    }

    /** Tells whether two streams have one type, shape and checksum, without holding either in memory. */
    boolean hasSameBitsAs(TensorStream other) throws IOException {
        return type.equals(other.type) && shape.equals(other.shape) && checksum() == other.checksum();
    }

    private long checksum() throws IOException {
        var sum = new CheckedOutputStream(OutputStream.nullOutputStream(), new CRC32C());
        RawElements.write(this, Channels.newChannel(sum));
        return sum.getChecksum().getValue();
    }

    void requireReadable() throws IOException {
        if (unreadable != null) {
            throw unreadable.refusal(type.problem());
        }
    }

    void requireCopyable() throws IOException {
        if (type.isOpaque()) {
            requireReadable();
        }
    }
}
