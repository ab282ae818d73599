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

    /** Returns this operand if it stores contiguous elements of a dtype, and else a copy in scratch memory that does. */
    public Operand packed(DType target, Workspace space) {
        if (layout.isContiguous() && stored == target && dtype == target) {
            return this;
        }
        Operand copy = scratch(space, target, shape().toArray());
        Copy.cast(this, copy);
        return copy;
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
            gather(index, n, tile, space);
        } else {
            long mark = space.mark();
            long staged = space.take((long) n * width);
            gather(index, n, staged, space);
            Codec.widen(stored, staged, domain, tile, n, space);
            space.rewind(mark);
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
        return stored == domain.dtype
                        && (long) n * width % Simd.VECTOR_BYTES == 0
                        && n % Simd.LANES == 0
                        && isOneRun(index, n)
                ? address(index)
                : tile;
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
        long mark = space.mark();
        long staged = values;
        if (stored != domain.dtype || rounding.saturates()) {
            staged = space.take((long) n * width);
            Codec.narrow(domain, values, stored, staged, n, rounding, index, space);
        }
        move(index, n, staged, false, space);
        space.rewind(mark);
    }

    /** Copies the stored bytes of {@code n} elements to contiguous memory. */
    public void gather(long index, int n, long to, Workspace space) {
        move(index, n, to, true, space);
    }

    /** Copies the stored bytes of {@code n} elements from contiguous memory. */
    void scatter(long index, int n, long from, Workspace space) {
        move(index, n, from, false, space);
    }

    /** Moves as many whole runs at once as are evenly spaced, and the part of a run at either end. */
    private void move(long index, int n, long packed, boolean gathering, Workspace space) {
        if (runs.isContiguous()) {
            Raw.copy(gathering ? address(index) : packed, gathering ? packed : address(index), (long) n * width);
            return;
        }
        long length = runs.size(-1);
        boolean plane = runs.rank() > 1;
        for (int done = 0; done < n; ) {
            long run = Layout.quotient(index + done, length);
            int columns = (int) Math.min(Math.min(n - done, TILE << 10), (run + 1) * length - index - done);
            int rows = 1;
            if (plane && columns == length && n - done >= 2 * length) {
                long height = runs.size(-2);
                rows = (int) Math.min((n - done) / columns, (Layout.quotient(run, height) + 1) * height - run);
            }
            Rectangle own =
                    new Rectangle(address(index + done), plane ? runs.stride(-2) * width : 0, runs.stride(-1) * width);
            Rectangle other = Rectangle.packed(packed + (long) done * width, columns, width);
            if (gathering) {
                own.copyTo(other, rows, columns, width, space);
            } else {
                other.copyTo(own, rows, columns, width, space);
            }
            done += rows * columns;
        }
    }

    /** Tells whether the elements are contiguous values of a domain. */
    public boolean isPlain(Domain domain) {
        return stored == domain.dtype && dtype == stored && layout.isContiguous();
    }

    /** Tells whether {@code n} elements from {@code index} on are contiguous. */
    public boolean isOneRun(long index, int n) {
        return runs.isContiguous()
                || (runs.stride(-1) == 1 && index + n <= (Layout.quotient(index, runs.size(-1)) + 1) * runs.size(-1));
    }

    /** Tells whether each element is the same as the one that comes {@code period} later. */
    public boolean repeatsEvery(int period) {
        return layout.isConstant()
                || (!runs.isContiguous() && runs.rank() == 2 && runs.stride(0) == 0 && period % runs.size(1) == 0);
    }

    /** Tells whether neighbours in memory belong to different rows, so that several rows are best read at once. */
    public boolean liesAcross() {
        return !runs.isContiguous() && runs.rank() > 1 && runs.stride(-1) > runs.stride(-2) && runs.stride(-2) > 0;
    }
}
