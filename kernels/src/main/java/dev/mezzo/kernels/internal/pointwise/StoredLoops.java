package dev.mezzo.kernels.internal.pointwise;

import static dev.mezzo.kernels.internal.cast.HalfCodec.biasedForBf16;
import static dev.mezzo.kernels.internal.simd.Raw.ADDRESS_MASK;
import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.loadBits;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static dev.mezzo.kernels.internal.simd.Simd.storeBits;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.cast.HalfCodec;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;
import org.jspecify.annotations.Nullable;

/**
 * Cheap formulas on narrow elements as they are stored, several to a lane of 32 bits. For these, widening and narrowing
 * would be most of the time. The results are those of the wide loops.
 */
final class StoredLoops {
    private static final int UPPER = 0xFFFF0000;
    private static final int EVEN_BYTES = 0x00FF00FF;

    enum Loop {
        HALF_NEG,
        HALF_ABS,
        F16_ADD,
        BF16_ADD,
        BF16_SUB,
        BF16_MUL,
        BF16_RELU,
        BF16_RELU_GRADIENT,
        BYTE_ADD,
        BYTE_SUB,
        BYTE_MUL,
        INT_ADD,
        INT_SUB,
        INT_MUL
    }

    private StoredLoops() {}

    /** Returns the loop for a result and its inputs, or null if none serves. */
    static @Nullable Loop choose(Formula formula, Domain domain, Operand[] operands) {
        DType dtype = operands[0].stored();
        for (int i = 0; i < operands.length; i++) {
            Operand operand = operands[i];
            // Integers wrap, so a number may be cut to their width first.
            boolean number = i > 0 && dtype.isInteger() && operand.layout().isConstant();
            if (!number
                    && !(operand.stored() == dtype
                            && operand.dtype() == dtype
                            && operand.layout().isContiguous())) {
                return null;
            }
        }
        return domain != Domain.of(dtype)
                ? null
                : switch (formula) {
                    case NEG -> Promotion.isHalf(dtype) ? Loop.HALF_NEG : null;
                    case ABS -> Promotion.isHalf(dtype) ? Loop.HALF_ABS : null;
                    case ADD ->
                        dtype == DType.F16 ? Loop.F16_ADD : byDtype(dtype, Loop.BF16_ADD, Loop.BYTE_ADD, Loop.INT_ADD);
                    case SUB -> byDtype(dtype, Loop.BF16_SUB, Loop.BYTE_SUB, Loop.INT_SUB);
                    case MUL -> byDtype(dtype, Loop.BF16_MUL, Loop.BYTE_MUL, Loop.INT_MUL);
                    case RELU -> dtype == DType.BF16 ? Loop.BF16_RELU : null;
                    case RELU_GRADIENT -> dtype == DType.BF16 ? Loop.BF16_RELU_GRADIENT : null;
                    default -> null;
                };
    }

    private static @Nullable Loop byDtype(DType dtype, Loop bf16, Loop bytes, Loop ints) {
        return switch (dtype) {
            case BF16 -> bf16;
            case U8, I8 -> bytes;
            case I32 -> ints;
            default -> null;
        };
    }

    /** Works out whole tiles, from one index up to another. */
    static void run(Loop loop, Operand[] operands, long from, long to, Workspace space) {
        Operand out = operands[0];
        Operand a = operands[1];
        Operand b = operands[operands.length - 1];
        long left = number(a, out.stored(), space);
        long right = number(b, out.stored(), space);
        int n = Workspace.TILE;
        for (long index = from; index < to; index += n) {
            long x = left == 0 ? a.address(index) : left;
            long y = right == 0 ? b.address(index) : right;
            if (loop == Loop.F16_ADD) {
                addF16(space.floats, x, y, n);
                HalfCodec.encodeF16(space.floats, out.address(index), n);
            } else {
                apply(loop, out.address(index), x, y, n * out.stored().byteSize() / 4);
            }
        }
    }

    /** Returns a tile of an operand's one value, or 0 if it has several. */
    private static long number(Operand operand, DType dtype, Workspace space) {
        if (!operand.layout().isConstant()) {
            return 0;
        }
        long tile = space.tile(Domain.LONG);
        long value = Raw.getLong(operand.read(Domain.LONG, 0, 1, tile, space), 0);
        Raw.setInt(space.spill, 0, dtype.byteSize() == 1 ? (int) (value & 0xFF) * 0x01010101 : (int) value);
        Runs.repeat(space.spill, 0, 4, tile, 0, 1, Workspace.TILE * dtype.byteSize());
        return tile;
    }

    @PerConstant
    private static void apply(Loop loop, long out, long a, long b, int lanes) {
        for (int i = 0; i < lanes; i += LANES) {
            storeBits(out, i, of(loop, loadBits(a, i), loadBits(b, i)));
        }
    }

    @Inline
    private static IntVector of(Loop loop, IntVector x, IntVector y) {
        if (loop == Loop.HALF_NEG) {
            return x.lanewise(XOR, 0x80008000);
        } else if (loop == Loop.HALF_ABS) {
            return x.and(0x7FFF7FFF);
        } else if (loop == Loop.BF16_ADD) {
            return rounded(lower(x).add(lower(y)), upper(x).add(upper(y)));
        } else if (loop == Loop.BF16_SUB) {
            return rounded(lower(x).sub(lower(y)), upper(x).sub(upper(y)));
        } else if (loop == Loop.BF16_MUL) {
            return rounded(lower(x).mul(lower(y)), upper(x).mul(upper(y)));
        } else if (loop == Loop.BF16_RELU || loop == Loop.BF16_RELU_GRADIENT) {
            return x.and(unlessCut(lower(y), ~UPPER).or(unlessCut(upper(y), UPPER)));
        } else if (loop == Loop.BYTE_ADD) {
            return x.reinterpretAsBytes().add(y.reinterpretAsBytes()).reinterpretAsInts();
        } else if (loop == Loop.BYTE_SUB) {
            return x.reinterpretAsBytes().sub(y.reinterpretAsBytes()).reinterpretAsInts();
        } else if (loop == Loop.BYTE_MUL) {
            IntVector even =
                    x.reinterpretAsShorts().mul(y.reinterpretAsShorts()).reinterpretAsInts();
            IntVector odd = x.lanewise(LSHR, 8)
                    .reinterpretAsShorts()
                    .mul(y.and(~EVEN_BYTES).reinterpretAsShorts())
                    .reinterpretAsInts();
            return even.and(EVEN_BYTES).or(odd);
        } else if (loop == Loop.INT_ADD) {
            return x.add(y);
        } else if (loop == Loop.INT_SUB) {
            return x.sub(y);
        }
        return x.mul(y);
    }

    @Inline
    private static FloatVector lower(IntVector pairs) {
        return pairs.lanewise(LSHL, 16).reinterpretAsFloats();
    }

    @Inline
    private static FloatVector upper(IntVector pairs) {
        return pairs.and(UPPER).reinterpretAsFloats();
    }

    /** A NaN that comes of bf16 values has no low bits set, so no carry can undo it. */
    @Inline
    private static IntVector rounded(FloatVector lower, FloatVector upper) {
        return biasedForBf16(lower).lanewise(LSHR, 16).or(biasedForBf16(upper).and(UPPER));
    }

    @Inline
    private static IntVector unlessCut(FloatVector x, int bits) {
        return IntVector.broadcast(Simd.INTS, bits)
                .reinterpretAsFloats()
                .blend(splat(0f), x.compare(VectorOperators.LE, splat(0f)))
                .reinterpretAsInts();
    }

    /** Written as {@link HalfCodec}'s loops are, for C2 to vectorise. */
    private static void addF16(float[] out, long a, long b, int n) {
        long x = a & ADDRESS_MASK;
        long y = b & ADDRESS_MASK;
        int count = n & (Raw.MAX_INDEX - 1);
        for (int i = 0; i < count; i++) {
            out[i] = Float.float16ToFloat(ALL.get(JAVA_SHORT_UNALIGNED, x + 2L * i))
                    + Float.float16ToFloat(ALL.get(JAVA_SHORT_UNALIGNED, y + 2L * i));
        }
    }
}
