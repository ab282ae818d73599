package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.internal.FloatFormat;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Raw;

/** Converts contiguous runs between a dtype and a {@link Domain}. Each method writes exactly {@code n} elements. */
public final class Codec {
    private Codec() {}

    public static void widen(DType dtype, long from, Domain domain, long to, int n, Workspace space) {
        if (dtype == domain.dtype) {
            Raw.copy(from, to, (long) n * domain.width);
        } else if (domain != Domain.FLOAT) {
            ScalarCodec.widen(dtype, from, domain, to, 0, n);
        } else {
            int done = switch (dtype) {
                case BF16 -> Reading.BF16.copyWholeVectors(from, to, n);
                case F16 -> HalfCodec.widenF16(from, to, n, space.floats);
                case F8_E4M3, F8_E5M2 -> BitCodec.widenFloat8(FloatFormat.of(dtype), from, to, n);
                case BOOL -> BitCodec.widenBool(from, to, n);
                default -> 0;
            };
            if (done < n) {
                ScalarCodec.widen(dtype, from, domain, to, done, n);
            }
        }
    }

    /** Rounds each value once. {@code index} is that of the first element, which stochastic rounding draws by. */
    public static void narrow(
            Domain domain, long from, DType dtype, long to, int n, Rounding rounding, long index, Workspace space) {
        boolean plain = rounding.mode() == Rounding.Mode.NEAREST_EVEN && !rounding.saturates();
        if (dtype == domain.dtype && !rounding.saturates()) {
            Raw.copy(from, to, (long) n * domain.width);
            return;
        }
        int done = 0;
        if (domain == Domain.FLOAT) {
            if (plain && dtype == DType.BF16) {
                done = HalfCodec.narrowBf16(from, to, n);
            } else if (plain && dtype == DType.F16) {
                done = HalfCodec.narrowF16(from, to, n, space.floats);
            } else if (dtype == DType.BOOL) {
                done = BitCodec.narrowBool(from, to, n);
            } else if (dtype.isFloating() && dtype != DType.F64) {
                done = BitCodec.narrow(from, dtype, to, n, rounding, index, space);
            }
        }
        if (done < n) {
            ScalarCodec.narrow(domain, from, dtype, to, done, n, rounding, index);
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
            Reading.copyRows(Reading.F32_AS_BF16, values, 0, 1, n, tile, 0);
        } else {
            Reading.copyRows(Reading.F32_AS_F16, values, 0, 1, n, tile, 0);
        }
        return tile;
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
