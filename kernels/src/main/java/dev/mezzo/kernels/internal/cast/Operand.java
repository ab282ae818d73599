package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Storage;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;

/**
 * A kernel's argument or result, read and written as contiguous runs in row-major order whatever its strides and
 * dtype. The caller holds a count on the storage for as long as the kernel runs.
 */
public final class Operand {
    /** Runs shorter than this are gathered, since a codec's call would cost more than its work. */
    private static final int SHORT_RUN = 16;

    private final long base;
    private final DType stored;
    private final DType dtype;
    private final Layout layout;
    private final Layout runs;
    private final int width;

    /** Describes elements stored as {@code stored} and read as {@code dtype}; the two differ under autocast. */
    public Operand(Storage storage, Layout layout, DType stored, DType dtype) {
        this(storage.address(), layout, stored, dtype);
        if (layout.end() * width > storage.bytes()) {
            throw new IllegalStateException("a view of shape %s reaches outside its storage".formatted(shape()));
        }
    }

    Operand(long base, Layout layout, DType stored, DType dtype) {
        this.base = base;
        this.stored = stored;
        this.dtype = dtype;
        this.layout = layout;
        this.runs = layout.isContiguous() ? layout : layout.merged();
        this.width = stored.byteSize();
    }

    /** Returns uninitialised contiguous elements that last as long as the workspace is borrowed. */
    public static Operand scratch(Workspace space, DType dtype, long... sizes) {
        Shape shape = Shape.of(sizes);
        return new Operand(space.take(shape.numel() * dtype.byteSize()), Layout.contiguous(shape), dtype, dtype);
    }

    public DType dtype() {
        return dtype;
    }

    public DType stored() {
        return stored;
    }

    public Layout layout() {
        return layout;
    }

    public Shape shape() {
        return layout.shape();
    }

    public long count() {
        return layout.shape().numel();
    }

    public long size(int dim) {
        return layout.size(dim);
    }

    /** Returns a view of the same storage. The caller has derived {@code other} from this operand's layout. */
    public Operand with(Layout other) {
        return other == layout ? this : new Operand(base, other, stored, dtype);
    }

    /** Returns the address of the {@code index}th element. */
    public long address(long index) {
        return base + runs.offsetOf(index) * width;
    }

    /** Returns the address of {@code n} values from {@code index} on: in the storage if it has them, else in the tile. */
    public long read(Domain domain, long index, int n, long tile, Workspace space) {
        if (isOneRun(index, n)) {
            return Codec.view(stored, dtype, address(index), domain, tile, n, space);
        }
        if (stored == domain.dtype) {
            gather(index, n, tile);
        } else if (runs.stride(-1) == 1 && runs.size(-1) >= SHORT_RUN) {
            for (int done = 0; done < n; ) {
                int count = runLength(index + done, n - done);
                Codec.widen(stored, address(index + done), domain, tile + (long) done * domain.width, count, space);
                done += count;
            }
        } else {
            for (int done = 0; done < n; done += TILE) {
                int count = Math.min(TILE, n - done);
                gather(index + done, count, space.staging);
                Codec.widen(stored, space.staging, domain, tile + (long) done * domain.width, count, space);
            }
        }
        return dtype == stored ? tile : Codec.view(domain.dtype, dtype, tile, domain, tile, n, space);
    }

    /** As {@link #read}, but always into the tile, which the caller may then change. */
    public void readInto(Domain domain, long index, int n, long tile, Workspace space) {
        long values = read(domain, index, n, tile, space);
        if (values != tile) {
            Raw.copy(values, tile, (long) n * domain.width);
        }
    }

    /** Returns where a loop over whole vectors should put {@code n} results before {@link #write}. */
    public long target(Domain domain, long index, int n, long tile) {
        return stored == domain.dtype && n % Simd.LANES == 0 && isOneRun(index, n) ? address(index) : tile;
    }

    public void write(Domain domain, long index, int n, long values, Workspace space) {
        write(domain, index, n, values, Rounding.NEAREST_EVEN, space);
    }

    public void write(Domain domain, long index, int n, long values, Rounding rounding, Workspace space) {
        if (isOneRun(index, n)) {
            long to = address(index);
            if (to != values) {
                Codec.narrow(domain, values, stored, to, n, rounding, index, space);
            }
            return;
        }
        for (int done = 0; done < n; done += TILE) {
            int count = Math.min(TILE, n - done);
            long from = values + (long) done * domain.width;
            Codec.narrow(domain, from, stored, space.staging, count, rounding, index + done, space);
            scatter(index + done, count, space.staging);
        }
    }

    /** Copies the stored bytes of {@code n} elements to contiguous memory. */
    public void gather(long index, int n, long to) {
        for (int done = 0; done < n; ) {
            int count = runLength(index + done, n - done);
            long from = address(index + done);
            Raw.copy(from, step(), to + (long) done * width, width, width, count);
            done += count;
        }
    }

    /** Copies the stored bytes of {@code n} elements from contiguous memory. */
    void scatter(long index, int n, long from) {
        for (int done = 0; done < n; ) {
            int count = runLength(index + done, n - done);
            Raw.copy(from + (long) done * width, width, address(index + done), step(), width, count);
            done += count;
        }
    }

    public boolean isOneRun(long index, int n) {
        return runs.isContiguous() || (runs.stride(-1) == 1 && runLength(index, n) == n);
    }

    /** Returns how many of the {@code most} elements from {@code index} on are evenly spaced. */
    int runLength(long index, int most) {
        return runs.isContiguous() ? most : (int) Math.min(most, runs.size(-1) - index % runs.size(-1));
    }

    /** Returns the bytes between the elements of a run. */
    long step() {
        return runs.isContiguous() ? width : runs.stride(-1) * width;
    }
}
