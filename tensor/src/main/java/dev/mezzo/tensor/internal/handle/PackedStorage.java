package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Recipe;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.panel.WordMatrix;
import dev.mezzo.kernels.internal.parallel.Workspace;
import java.util.concurrent.locks.StampedLock;
import org.jspecify.annotations.Nullable;

/**
 * A weight whose storage holds panels in place of rows. Products and lookups read those as they are. Anything else asks
 * for the storage's address, which unpacks it, so no other operation needs to know.
 */
public final class PackedStorage implements Recipe {
    private final Storage storage;
    private final StampedLock lock = new StampedLock();

    /** Guarded by the lock, and null unless the storage is packed. */
    private @Nullable WordMatrix panels;

    private PackedStorage(Storage storage) {
        this.storage = storage;
    }

    /** A matrix that stays as it is, packed or not, until this is closed. Meanwhile its own address must not be asked for. */
    public static final class Lease implements AutoCloseable {
        public final WordMatrix words;
        private final @Nullable StampedLock lock;
        private final long stamp;

        private Lease(WordMatrix words, @Nullable StampedLock lock, long stamp) {
            this.words = words;
            this.lock = lock;
            this.stamp = stamp;
        }

        @Override
        public void close() {
            if (lock != null) {
                lock.unlockRead(stamp);
            }
        }
    }

    private static WordMatrix rows(long address, Layout matrix, DType stored, int word) {
        return new WordMatrix(address, matrix.size(0), matrix.size(1) * stored.byteSize(), word, WordMatrix.Order.ROWS);
    }

    private static boolean isWhole(Layout matrix, Handle handle) {
        return matrix.isContiguous()
                && matrix.shape().numel() * handle.stored().byteSize()
                        == handle.storage().bytes();
    }

    /** Packs a matrix, or its transpose, if that is all of its storage and no operation is using it. */
    public static void pack(Handle weight, boolean transposed, int word, int granule) {
        if (weight.storage().recipe() != null || !isPackable(weight, transposed, word, granule)) {
            return;
        }
        try (var _ = Scope.open();
                Workspace space = Workspace.borrow()) {
            Handle own = weight.pin("linear");
            Storage storage = own.storage();
            if (!isPackable(own, transposed, word, granule)) {
                return;
            }
            WordMatrix plain = rows(storage.address(), matrix(own, transposed), own.stored(), word);
            PackedStorage packed = new PackedStorage(storage);
            long stamp = packed.lock.writeLock();
            try {
                if (storage.tryRearrange(packed, () -> 1 + weight.busyCountsOn(storage))) {
                    packed.panels = plain.pack(own.stored(), space);
                }
            } finally {
                packed.lock.unlockWrite(stamp);
            }
        }
    }

    private static Layout matrix(Handle weight, boolean transposed) {
        return transposed ? weight.layout().permute(1, 0) : weight.layout();
    }

    private static boolean isPackable(Handle weight, boolean transposed, int word, int granule) {
        return weight.rank() == 2
                && rows(0, matrix(weight, transposed), weight.stored(), word).canPack(granule)
                && isWhole(matrix(weight, transposed), weight);
    }

    /** Reads a contiguous matrix that the running operation holds. */
    public static Lease lease(Handle matrix, int word) {
        Lease packed = leaseIfPacked(matrix);
        if (packed != null && packed.words.word() == word) {
            return packed;
        } else if (packed != null) {
            packed.close();
        }
        return new Lease(rows(matrix.operand().address(0), matrix.layout(), matrix.stored(), word), null, 0);
    }

    /** As {@link #lease}, for any tensor. It returns null unless that is a matrix whose rows are packed. */
    public static @Nullable Lease leaseIfPacked(Handle matrix) {
        if (!(matrix.storage().recipe() instanceof PackedStorage packed)
                || matrix.rank() != 2
                || !isWhole(matrix.layout(), matrix)) {
            return null;
        }
        long stamp = packed.lock.readLock();
        WordMatrix panels = packed.panels;
        if (panels != null && panels.rows() == matrix.size(0)) {
            return new Lease(panels, packed.lock, stamp);
        }
        packed.lock.unlockRead(stamp);
        return null;
    }

    @Override
    public void fulfil() {
        long stamp = lock.writeLock();
        try (Workspace space = Workspace.borrow()) {
            if (panels != null) {
                panels.unpack(space);
                panels = null;
                storage.restore();
            }
        } finally {
            lock.unlockWrite(stamp);
        }
    }

    @Override
    public void discard() {}
}
