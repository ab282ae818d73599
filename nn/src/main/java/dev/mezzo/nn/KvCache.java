package dev.mezzo.nn;

import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Tensors;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The keys and values that one attention layer has seen of a batch of sequences. They are in no memory scope,
 * and no gradient flows to them. Its room doubles when it is full, so appending copies only the new positions. For one thread at a time.
 */
public final class KvCache implements AutoCloseable {
    private static final int POSITIONS = -2;
    private static final long LEAST_ROOM = 16;

    /** The keys and the values, each with room for more; or nothing. */
    private List<Tensor> buffers = List.of();

    private long length;

    /** How many positions of these buffers callers have been shown. */
    private long shown;

    /** Starts empty. */
    public KvCache() {}

    /** Returns the number of positions seen. */
    public long length() {
        return length;
    }

    /**
     * Adds keys and values [.., positions, width], and returns all the keys and then all the values, as handles in the
     * caller's memory scope. They may be views of the cache. For attention of your own; {@link MultiheadAttention} fills its cache itself.
     */
    public List<Tensor> append(Tensor keys, Tensor values) {
        if (keys.rank() < 2 || values.rank() < 2 || keys.size(POSITIONS) != values.size(POSITIONS)) {
            throw new IllegalArgumentException(
                    "KvCache: keys of shape %s do not fit values of shape %s; both must be [.., positions, width]"
                            .formatted(keys.shape(), values.shape()));
        }
        if (Tensors.isRecomputing()) {
            throw new IllegalStateException(
                    "append: a recomputed layer would add to the cache twice; use the cache inside Autograd.off()");
        }
        long end = length + keys.size(POSITIONS);
        boolean recorded = Autograd.isOn() && (keys.requiresGrad() || values.requiresGrad());
        boolean fits = length > 0 && takes(buffers.get(0), keys, end) && takes(buffers.get(1), values, end);
        try (var _ = MemoryScope.open()) {
            List<Tensor> joined = fits && !recorded ? List.of() : List.of(joined(0, keys), joined(1, values));
            if (fits) {
                write(buffers.get(0), keys, end);
                write(buffers.get(1), values, end);
            } else {
                moveTo(joined, end);
            }
            length = end;
            shown = Math.max(shown, end);
            return (recorded ? joined : List.of(held(0), held(1)))
                    .stream().map(Tensor::keep).toList();
        }
    }

    private Tensor held(int part) {
        return buffers.get(part).slice(POSITIONS, 0, length);
    }

    private Tensor joined(int part, Tensor added) {
        return Tensor.cat(length == 0 ? List.of(added) : List.of(held(part), added), POSITIONS);
    }

    /** Whatever does not simply fit goes through {@code cat}, which promotes its dtype or refuses its shape. */
    private static boolean takes(Tensor buffer, Tensor added, long end) {
        return buffer.size(POSITIONS) >= end
                && buffer.rank() == added.rank()
                && IntStream.range(-buffer.rank(), 0)
                        .allMatch(dim -> dim == POSITIONS || buffer.size(dim) == added.size(dim))
                && buffer.nominalDtype() == added.nominalDtype()
                && (buffer.dtype() == added.dtype() || buffer.dtype() == added.nominalDtype());
    }

    private void write(Tensor buffer, Tensor added, long end) {
        Tensor room = buffer.slice(POSITIONS, length, end);
        if (length < shown) {
            room.copyInPlace(added.detach());
        } else {
            Tensors.append(room, added);
        }
    }

    private void moveTo(List<Tensor> keysAndValues, long end) {
        long spare = Math.max(LEAST_ROOM, 2 * Long.highestOneBit(end - 1)) - end;
        List<Tensor> grown = keysAndValues.stream()
                .map(all -> all.detach().pad(0, 0, 0, spare))
                .toList();
        close();
        buffers = grown.stream().map(Tensor::persist).toList();
    }

    /** Forgets all but the first {@code positions}, and keeps the room. What {@link #append} returned of the others may be overwritten. */
    public void truncate(long positions) {
        if (positions < 0 || positions > length) {
            throw new IllegalArgumentException("KvCache.truncate: cannot keep %d of %d positions; pass 0 to length()"
                    .formatted(positions, length));
        }
        length = positions;
    }

    /** Frees the keys and values now, and leaves the cache empty. */
    @Override
    public void close() {
        buffers.forEach(Tensor::free);
        buffers = List.of();
        length = 0;
        shown = 0;
    }
}
