package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.FloatFormat;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;

/** Converts contiguous runs between a dtype and a {@link Domain}. Each method writes exactly {@code n} elements. */
public final class Codec {
    /** So few elements take less time one by one than as a vector. */
    private static final int FEW = 2;

    /** Writing bytes takes a whole byte vector, which can have more lanes than the values that fill it. */
    private static final int BYTE_MARGIN = BYTES.length() - LANES;

    private Codec() {}

    /** Returns the quickest domain through which a cast rounds only once. */
    public static Domain between(DType from, DType to, Rounding rounding) {
        if (isPlain(rounding) && (to == DType.F32 || to == DType.F64)) {
            return Domain.of(to);
        }
        if (from == DType.I32 && to.isFloating() && rounding.mode() == Rounding.Mode.NEAREST_EVEN) {
            return Domain.DOUBLE;
        }
        return from.byteSize() <= 2 && (to.isFloating() || to == DType.BOOL) ? Domain.FLOAT : Domain.of(from);
    }

    private static boolean isPlain(Rounding rounding) {
        return rounding.mode() == Rounding.Mode.NEAREST_EVEN && !rounding.saturates();
    }

    public static void widen(DType dtype, long from, Domain domain, long to, int n, Workspace space) {
        if (dtype == domain.dtype) {
            Raw.copy(from, to, (long) n * domain.width);
        } else if (n <= FEW || (domain == Domain.LONG && dtype.isFloating())) {
            ScalarCodec.widen(dtype, from, domain, to, n);
        } else {
            int whole = n & -LANES;
            widenVectors(dtype, from, domain, to, whole, space);
            if (whole < n) {
                widenVectors(dtype, from + (long) whole * dtype.byteSize(), domain, space.spill, LANES, space);
                Runs.copy(space.spill, 0, to + (long) whole * domain.width, 0, 1, (n - whole) * domain.width);
            }
        }
    }

    private static void widenVectors(DType dtype, long from, Domain domain, long to, int n, Workspace space) {
        if (domain == Domain.FLOAT) {
            switch (dtype) {
                case BF16 -> LoadConversion.copyRows(LoadConversion.BF16, from, 0, 1, n, to, 0);
                case F16 -> HalfCodec.widenF16(from, to, n, space.floats);
                case F8_E4M3, F8_E5M2 -> BitCodec.widenFloat8(FloatFormat.of(dtype), from, to, n);
                case F64 -> WideCodec.doublesToFloats(from, to, n);
                case I64 -> WideCodec.longsToFloats(from, to, n);
                default -> IntCodec.toFloats(dtype, from, to, n);
            }
        } else if (dtype == DType.F32) {
            WideCodec.floatsToDoubles(from, to, n);
        } else if (dtype == DType.I64) {
            WideCodec.longsToDoubles(from, to, n);
        } else if (dtype == DType.I32) {
            WideCodec.widenInts(from, domain, to, n);
        } else {
            for (int done = 0; done < n; done += TILE) {
                int count = Math.min(TILE, n - done);
                long source = from + (long) done * dtype.byteSize();
                if (dtype.isFloating()) {
                    widenVectors(dtype, source, Domain.FLOAT, space.halfway, count, space);
                    WideCodec.floatsToDoubles(space.halfway, to + 8L * done, count);
                } else {
                    IntCodec.toInts(dtype, source, space.halfway, count);
                    WideCodec.widenInts(space.halfway, domain, to + 8L * done, count);
                }
            }
        }
    }

    /** Rounds each value once. {@code index} is that of the first element, which stochastic rounding draws by. */
    public static void narrow(
            Domain domain, long from, DType dtype, long to, int n, Rounding rounding, long index, Workspace space) {
        if (dtype == domain.dtype && !(rounding.saturates() && dtype.isFloating())) {
            Raw.copy(from, to, (long) n * domain.width);
        } else if (n <= FEW || !hasLoop(domain, dtype, rounding)) {
            ScalarCodec.narrow(domain, from, dtype, to, n, rounding, index);
        } else {
            int width = dtype.byteSize();
            int whole = Math.max(n - (width == 1 ? BYTE_MARGIN : 0), 0) & -LANES;
            narrowVectors(domain, from, dtype, to, whole, rounding, index, space);
            if (whole < n) {
                long rest = from + (long) whole * domain.width;
                narrowVectors(
                        domain,
                        rest,
                        dtype,
                        space.spill,
                        Simd.roundUp(n - whole, LANES),
                        rounding,
                        index + whole,
                        space);
                Runs.copy(space.spill, 0, to + (long) whole * width, 0, 1, (n - whole) * width);
            }
        }
    }

    /** The unusual roundings have loops only from f32. */
    private static boolean hasLoop(Domain domain, DType dtype, Rounding rounding) {
        return !dtype.isFloating() || isPlain(rounding) || (domain == Domain.FLOAT && dtype != DType.F64);
    }

    private static void narrowVectors(
            Domain domain, long from, DType dtype, long to, int n, Rounding rounding, long index, Workspace space) {
        if (domain == Domain.FLOAT) {
            narrowFloats(from, dtype, to, n, rounding, index, space);
        } else if (dtype == DType.F32 || dtype == DType.F64) {
            widenVectors(domain.dtype, from, Domain.of(dtype), to, n, space);
        } else if (dtype == DType.I64) {
            WideCodec.doublesToLongs(from, to, n);
        } else if (dtype == DType.I32) {
            WideCodec.toInts(domain, from, dtype, to, n);
        } else {
            for (int done = 0; done < n; done += TILE) {
                int count = Math.min(TILE, n - done);
                long target = to + (long) done * dtype.byteSize();
                if (dtype.isFloating()) {
                    WideCodec.toOddFloats(domain, from + 8L * done, space.halfway, count);
                    narrowFloats(space.halfway, dtype, target, count, rounding, index + done, space);
                } else {
                    WideCodec.toInts(domain, from + 8L * done, dtype, space.halfway, count);
                    IntCodec.fromInts(space.halfway, dtype, target, count);
                }
            }
        }
    }

    private static void narrowFloats(
            long from, DType dtype, long to, int n, Rounding rounding, long index, Workspace space) {
        if (dtype == DType.BF16 && isPlain(rounding)) {
            HalfCodec.narrowBf16(from, to, n);
        } else if (dtype == DType.F16 && isPlain(rounding)) {
            HalfCodec.narrowF16(from, to, n, space.floats);
        } else if (dtype == DType.F64) {
            WideCodec.floatsToDoubles(from, to, n);
        } else if (dtype == DType.I64) {
            WideCodec.floatsToLongs(from, to, n);
        } else if (dtype.isFloating()) {
            BitCodec.narrow(from, dtype, to, n, rounding, index, space);
        } else {
            IntCodec.fromFloats(from, dtype, to, n);
        }
    }

    /**
     * Returns the address of a run's values in {@code domain}, rounded to {@code dtype} if they are stored as another:
     * the run itself if it needs no conversion, and else {@code tile}, which must have room for whole vectors.
     */
    public static long view(DType stored, DType dtype, long from, Domain domain, long tile, int n, Workspace space) {
        long values = from;
        if (stored != domain.dtype) {
            widen(stored, from, domain, tile, n, space);
            values = tile;
        }
        if (dtype == stored || dtype == DType.F32 || dtype == DType.F64) {
            return values;
        }
        if (domain != Domain.FLOAT) {
            roundThroughStorage(domain, values, dtype, tile, n, space);
        } else if (dtype == DType.BF16) {
            LoadConversion.copyRows(LoadConversion.F32_AS_BF16, values, 0, 1, n, tile, 0);
        } else {
            LoadConversion.copyRows(LoadConversion.F32_AS_F16, values, 0, 1, n, tile, 0);
        }
        return tile;
    }

    /** Rounds a tile of f32 in place, if it is bound for storage that is wider than its dtype, and returns it. */
    public static long rounded(DType stored, DType dtype, long tile, int n, Workspace space) {
        return stored == dtype ? tile : view(DType.F32, dtype, tile, Domain.FLOAT, tile, n, space);
    }

    private static void roundThroughStorage(Domain domain, long from, DType dtype, long to, int n, Workspace space) {
        for (int done = 0; done < n; done += TILE) {
            int count = Math.min(TILE, n - done);
            long offset = (long) done * domain.width;
            narrow(domain, from + offset, dtype, space.staging, count, Rounding.NEAREST_EVEN, 0, space);
            widen(dtype, space.staging, domain, to + offset, count, space);
        }
    }
}
