package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.kernels.internal.cast.Codec;
import dev.mezzo.kernels.internal.cast.IntCodec;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Rectangle;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.reduce.Indexing;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import dev.mezzo.kernels.internal.simd.Vectors;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;

/**
 * The bytes of a matrix, as rows of words of 1, 2 or 4 bytes. A word may hold several terms.
 *
 * <p>A <em>panel</em> is 64 rows, transposed: the first word of each, then the second of each, and so on. So a vector
 * has a lane for each output, and a product reads straight through. A panel takes the same bytes as its rows, which
 * lets a matrix be packed where it lies. The rows after the last whole panel stay as they are.
 */
public record WordMatrix(long address, long rows, long rowBytes, int word, Order order) {
    /** A panel must fit a workspace's own memory, so that packing cannot fail half way. */
    private static final long MOST_PANEL_BYTES = 3_900_000;

    /** Multiplied by this, an f16 subnormal is normal, and a weight below 64 stays finite. */
    static final float F16_BOOST = 0x1p10f;

    /** How the words lie. */
    public enum Order {
        ROWS,
        PANELS,
        /** Panels of f16 times {@link #F16_BOOST}, which have no special values and so widen in three steps. */
        BOOSTED_PANELS
    }

    /** Tells whether there are panels to pack, each of whole blocks of words. */
    public boolean canPack(int granule) {
        return rows >= WIDTH && rowBytes > 0 && rowBytes % granule == 0 && panelBytes() <= MOST_PANEL_BYTES;
    }

    long panelBytes() {
        return WIDTH * rowBytes;
    }

    boolean isPacked(long panel) {
        return order != Order.ROWS && panel < rows / WIDTH;
    }

    long packedAt(long panel, long firstWord) {
        return address + panel * panelBytes() + firstWord * WIDTH * word;
    }

    /** Returns the address of so many packed bytes that follow some others, or at the end of the panels that of those others. */
    long following(long bytesAt, long bytes) {
        boolean packed = order != Order.ROWS && bytesAt >= address && bytesAt + 2 * bytes <= packedAt(rows / WIDTH, 0);
        return packed ? bytesAt + bytes : bytesAt;
    }

    boolean isBoosted(long panel) {
        return order == Order.BOOSTED_PANELS && isPacked(panel);
    }

    /** Packs the rows, whose elements have the given dtype, where they lie. */
    public WordMatrix pack(DType dtype, Workspace space) {
        boolean boosts = dtype == DType.F16 && isSmallF16();
        long scratch = space.take(panelBytes());
        for (long panel = 0; panel < rows / WIDTH; panel++) {
            long own = address + panel * panelBytes();
            read(panel, 0, (int) (rowBytes / word), scratch, space);
            copy(scratch, own, panelBytes(), boosts ? F16_BOOST : 1, space);
        }
        return new WordMatrix(address, rows, rowBytes, word, boosts ? Order.BOOSTED_PANELS : Order.PANELS);
    }

    /** Undoes {@link #pack}. */
    public void unpack(Workspace space) {
        long scratch = space.take(panelBytes());
        for (long panel = 0; panel < rows / WIDTH; panel++) {
            long own = address + panel * panelBytes();
            copy(own, scratch, panelBytes(), unboost(), space);
            panelAt(scratch).copyTo(rowsAt(own), WIDTH, (int) (rowBytes / word), word, space);
        }
    }

    private float unboost() {
        return order == Order.BOOSTED_PANELS ? 1 / F16_BOOST : 1;
    }

    private Rectangle rowsAt(long first) {
        return new Rectangle(first, rowBytes, word);
    }

    private Rectangle panelAt(long first) {
        return new Rectangle(first, word, (long) WIDTH * word);
    }

    /** Returns the address of some words of a panel: its own if it is packed, and else {@code scratch}. */
    long read(long panel, long first, int count, long scratch, Workspace space) {
        long own = address + panel * panelBytes();
        if (isPacked(panel)) {
            return packedAt(panel, first);
        }
        int present = (int) Math.min(WIDTH, rows - panel * WIDTH);
        if (present < WIDTH) {
            Vectors.fill(scratch, 0, count * word * WIDTH / 4);
        }
        rowsAt(own + first * word).copyTo(panelAt(scratch), present, count, word, space);
        return scratch;
    }

    /** Copies the rows that some indices name, as they were before packing, to contiguous memory. */
    public void selectRows(String operation, Operand indices, long to) {
        Workers.split(indices.count(), rowBytes, (from, end, space) -> {
            for (long i = from; i < end; i++) {
                long row = Indexing.checked(operation, Raw.getLong(indices.address(i), 0), rows);
                long target = to + i * rowBytes;
                if (isPacked(row / WIDTH)) {
                    long first = address + row / WIDTH * panelBytes() + row % WIDTH * word;
                    Runs.spaced(first, (long) WIDTH * word, target, word, word, (int) (rowBytes / word));
                    copy(target, target, rowBytes, unboost(), space);
                } else {
                    Raw.copy(address + row * rowBytes, target, rowBytes);
                }
            }
        });
    }

    /** Copies bytes, which are f16 unless the factor is 1. */
    private static void copy(long from, long to, long bytes, float factor, Workspace space) {
        if (factor == 1) {
            Raw.copy(from, to, bytes);
            return;
        }
        for (long done = 0; done < bytes; done += 2 * Workspace.TILE) {
            int n = (int) Math.min(Workspace.TILE, (bytes - done) / 2);
            Codec.widen(DType.F16, from + done, Domain.FLOAT, space.staging, n, space);
            Vectors.scale(space.staging, space.staging, factor, n);
            Codec.narrow(Domain.FLOAT, space.staging, DType.F16, to + done, n, Rounding.NEAREST_EVEN, 0, space);
        }
    }

    private boolean isSmallF16() {
        for (long row = 0; row + WIDTH <= rows; row += WIDTH) {
            if (largestF16(address + row * rowBytes, (int) (panelBytes() / 2)) >= Float.floatToFloat16(64)) {
                return false;
            }
        }
        return true;
    }

    private static int largestF16(long values, int n) {
        IntVector largest = IntVector.zero(Simd.INTS);
        for (int i = 0; i < n; i += Simd.LANES) {
            largest = largest.max(IntCodec.loadShorts(values, i).and(0x7FFF));
        }
        return largest.reduceLanes(VectorOperators.MAX);
    }
}
