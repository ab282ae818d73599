package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.simd.Raw.ADDRESS_MASK;
import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Simd.FLOATS;
import static dev.mezzo.kernels.internal.simd.Simd.INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.ORDER;
import static dev.mezzo.kernels.internal.simd.Simd.VECTOR_BYTES;
import static dev.mezzo.kernels.internal.simd.Simd.splat;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;

import dev.mezzo.kernels.internal.cast.Code;
import dev.mezzo.kernels.internal.cast.HalfCodec;
import dev.mezzo.kernels.internal.matmul.FewRows;
import dev.mezzo.kernels.internal.parallel.Primer;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Simd;
import java.lang.foreign.ValueLayout;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;

/**
 * The terms that a panel's 32-bit word may hold, and the two loops that turn them into f32. Both give a term the same
 * value. The scales that they take are 64 floats for each run of {@code 1 << shift} terms, and only E4M3 and E2M1 read
 * them.
 */
enum WordEncoding {
    F32(1),
    F32_AS_BF16(1),
    F32_AS_F16(1),
    BF16(2),
    F16(2),
    BOOSTED_F16(2),
    INT8(4),
    E4M3(4),
    E2M1(8);

    private static final int WORD_ROW = 4 * FewRows.WIDTH;

    /** The terms in a word. */
    final int terms;

    @SuppressWarnings("ImmutableEnumChecker") // It only remembers that its loop is compiled.
    final Primer summing = new Primer(zeros -> sum(this, zeros, zeros, 0, 1, 8, zeros, 0, 31, zeros + 4096));

    @SuppressWarnings("ImmutableEnumChecker") // The same.
    final Primer widening = new Primer(zeros -> widen(this, zeros, 8, zeros, 31, zeros + 4096, 0, 0));

    WordEncoding(int terms) {
        this.terms = terms;
    }

    /**
     * Adds the products of one row with several panels to 64 sums for each. The sums stay in memory, which costs less than the wait for
     * the words. The depth is whole words, and those of E2M1 are for {@link NibbleSums}.
     */
    @PerConstant
    static void sum(
            WordEncoding encoding,
            long x,
            long words,
            long panelStep,
            int panels,
            int depth,
            long scales,
            long scalesStep,
            int shift,
            long sums) {
        int bytes = panels * WORD_ROW;
        long row = words;
        for (int p = 0; p != depth; p += termsOf(encoding), row += WORD_ROW) {
            long factors = (x + 4L * p) & ADDRESS_MASK;
            FloatVector x0 = factor(factors, 0), x1 = termsOf(encoding) > 1 ? factor(factors, 1) : x0;
            FloatVector x2 = termsOf(encoding) > 2 ? factor(factors, 2) : x0,
                    x3 = termsOf(encoding) > 2 ? factor(factors, 3) : x0;
            int i = 0;
            do {
                long w = (row + (i >>> 8) * (panelStep - WORD_ROW) + i) & ADDRESS_MASK;
                long own = scalesAt(scales + (i >>> 8) * (scalesStep - WORD_ROW) + i, p, shift);
                long to = (sums + i) & ADDRESS_MASK;
                addWord(encoding, w, own, to, 0, x0, x1, x2, x3);
                // C1 cannot compile a longer loop of E4M3, and the method would then never reach C2.
                if (encoding != E4M3) {
                    addWord(encoding, w, own, to, 1, x0, x1, x2, x3);
                    addWord(encoding, w, own, to, 2, x0, x1, x2, x3);
                    addWord(encoding, w, own, to, 3, x0, x1, x2, x3);
                }
                i += (encoding != E4M3 ? 4 : 1) * VECTOR_BYTES;
            } while (i != bytes);
        }
    }

    @Inline
    private static void addWord(
            WordEncoding encoding,
            long words,
            long scales,
            long sums,
            int vector,
            FloatVector x0,
            FloatVector x1,
            FloatVector x2,
            FloatVector x3) {
        long offset = vector * (long) VECTOR_BYTES;
        IntVector word = IntVector.fromMemorySegment(INTS, ALL, words + offset, ORDER);
        FloatVector scale = encoding == E4M3 ? scale(encoding, scales + offset) : x0;
        FloatVector sum = term(encoding, word, 0, scale)
                .fma(x0, FloatVector.fromMemorySegment(FLOATS, ALL, sums + offset, ORDER));
        if (termsOf(encoding) > 1) {
            sum = term(encoding, word, 1, scale).fma(x1, sum);
        }
        if (termsOf(encoding) > 2) {
            sum = term(encoding, word, 3, scale)
                    .fma(x3, term(encoding, word, 2, scale).fma(x2, sum));
        }
        Simd.floats(sum).intoMemorySegment(ALL, sums + offset, ORDER);
    }

    /** Writes whole words of a panel as f32, in strips that are two vectors wide. The steps are in bytes. */
    @PerConstant
    static void widen(
            WordEncoding encoding,
            long words,
            int depth,
            long scales,
            int shift,
            long to,
            long termStep,
            long stripStep) {
        long source = words & ADDRESS_MASK;
        for (int p = 0, lane = 0; p < depth; source = (source + VECTOR_BYTES) & ADDRESS_MASK) {
            IntVector word = IntVector.fromMemorySegment(INTS, ALL, source, ORDER);
            FloatVector scale = scale(encoding, scalesAt(scales + 4L * lane, p, shift));
            long target = to + p * termStep + lane / (2 * LANES) * stripStep + 4L * (lane & LANES);
            Simd.store(target, 0, term(encoding, word, 0, scale));
            if (termsOf(encoding) > 1) {
                Simd.store(target + termStep, 0, term(encoding, word, 1, scale));
            }
            if (termsOf(encoding) > 2) {
                Simd.store(target + 2 * termStep, 0, term(encoding, word, 2, scale));
                Simd.store(target + 3 * termStep, 0, term(encoding, word, 3, scale));
            }
            if (termsOf(encoding) > 4) {
                Simd.store(target + 4 * termStep, 0, term(encoding, word, 4, scale));
                Simd.store(target + 5 * termStep, 0, term(encoding, word, 5, scale));
                Simd.store(target + 6 * termStep, 0, term(encoding, word, 6, scale));
                Simd.store(target + 7 * termStep, 0, term(encoding, word, 7, scale));
            }
            lane += LANES;
            if (lane == FewRows.WIDTH) {
                lane = 0;
                p += termsOf(encoding);
            }
        }
    }

    /** Unlike the field, this is a constant to C2. */
    @Inline
    private static int termsOf(WordEncoding encoding) {
        if (encoding == BF16 || encoding == F16 || encoding == BOOSTED_F16) {
            return 2;
        }
        return encoding == INT8 || encoding == E4M3 ? 4 : encoding == E2M1 ? 8 : 1;
    }

    @Inline
    private static long scalesAt(long scales, int term, int shift) {
        return (scales + (long) (term >>> shift) * WORD_ROW) & ADDRESS_MASK;
    }

    @Inline
    private static FloatVector scale(WordEncoding encoding, long address) {
        return encoding == E4M3 || encoding == E2M1
                ? FloatVector.fromMemorySegment(FLOATS, ALL, address, ORDER)
                : FloatVector.zero(FLOATS);
    }

    @Inline
    private static FloatVector factor(long x, long index) {
        return splat(ALL.get(ValueLayout.JAVA_FLOAT_UNALIGNED, x + 4 * index));
    }

    @Inline
    private static FloatVector term(WordEncoding encoding, IntVector word, int index, FloatVector scale) {
        if (encoding == F32) {
            return word.reinterpretAsFloats();
        } else if (encoding == F32_AS_BF16) {
            return HalfCodec.roundedToBf16(word.reinterpretAsFloats());
        } else if (encoding == F32_AS_F16) {
            return HalfCodec.roundedToF16(word);
        } else if (encoding == BF16) {
            return (index == 0 ? word.lanewise(LSHL, 16) : word.and(0xFFFF0000)).reinterpretAsFloats();
        } else if (encoding == F16) {
            return HalfCodec.ofF16((index == 0 ? word.lanewise(LSHL, 16) : word).lanewise(ASHR, 16));
        } else if (encoding == BOOSTED_F16) {
            return ofBoosted((index == 0 ? word.lanewise(LSHL, 16) : word).lanewise(ASHR, 3));
        } else if (encoding == E2M1) {
            return Code.ofNibbles(index == 0 ? word : word.lanewise(LSHR, 4 * index))
                    .mul(scale);
        }
        IntVector topmost = index == 3 ? word : word.lanewise(LSHL, 24 - 8 * index);
        IntVector bytes = topmost.lanewise(ASHR, 24);
        return encoding == INT8
                ? Simd.floats(bytes.convertShape(I2F, Simd.FLOATS, 0))
                : Code.ofE4m3(bytes).mul(scale);
    }

    /** Takes boosted f16 with its sign extended, and its fraction where that of f32 starts. */
    @Inline
    static FloatVector ofBoosted(IntVector shifted) {
        return shifted.and(0x8FFFE000).reinterpretAsFloats().mul(splat(0x1p112f / WordMatrix.F16_BOOST));
    }
}
