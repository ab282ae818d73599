package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;
import static dev.mezzo.kernels.internal.panel.NibbleRows.BLOCK;
import static dev.mezzo.kernels.internal.panel.PanelWeight.ROW_BYTES;
import static dev.mezzo.kernels.internal.simd.Raw.ADDRESS_MASK;
import static dev.mezzo.kernels.internal.simd.Raw.ALL;
import static dev.mezzo.kernels.internal.simd.Simd.INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.ORDER;
import static dev.mezzo.kernels.internal.simd.Simd.VECTOR_BYTES;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;

import dev.mezzo.kernels.internal.parallel.Primer;
import dev.mezzo.kernels.internal.simd.Inline;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Simd;
import java.util.HexFormat;
import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.VectorSpecies;

/**
 * The loops that multiply 4-bit weights by 8-bit inputs in 16-bit lanes. A word of eight nibbles gives four <em>planes</em>, each of
 * which is multiplied by a pair of factors. Sums wrap on the way, and are exact at the end of a block, since they then fit.
 *
 * <p>A plane is not masked, because the factors cancel what lies above its own nibble. In int4, plane k is the word shifted by 4k
 * bits, its factors are f(k) and f(k + 4), and f(k) = a(k) - 16 a(k - 1) for the inputs a. In mxfp4, a table first turns the even and the
 * odd nibbles into bytes, and f(k) = a(k) - 256 a(k - 2) for the upper byte of a lane. Both formats add an offset to each weight.
 */
enum NibbleSums {
    INT4(8),
    E2M1(12);

    static final int BLOCK_WORDS = BLOCK / 8;

    /** The rows of {@link #sumRows}, and the bytes from one's factors to the next one's. */
    static final int ROWS = 4, ROW_STEP = 1216;

    /** Twice each value of E2M1, plus the offset. */
    private static final ByteVector DOUBLED = ByteVector.fromArray(
            INTS.withLanes(byte.class), HexFormat.of().parseHex("0c0d0e0f101214180c0b0a0908060400".repeat(4)), 0);

    private static final VectorSpecies<Short> HALVES = INTS.withLanes(short.class);

    // As in Simd.floats.
    private static final Class<? extends ByteVector> BYTE_VECTOR = DOUBLED.getClass();
    private static final Class<? extends ShortVector> SHORT_VECTOR =
            ShortVector.zero(HALVES).getClass();
    private static final Class<? extends IntVector> INT_VECTOR =
            IntVector.zero(INTS).getClass();

    final int offset;

    @SuppressWarnings("ImmutableEnumChecker") // It only remembers that its loops are compiled.
    final Primer oneRow = new Primer(zeros -> {
        sumRow(this, zeros, zeros, 0, 1, 1, zeros, zeros);
        addScaled(this, zeros, 0, zeros, zeros, 4, zeros, zeros);
    });

    @SuppressWarnings("ImmutableEnumChecker") // The same.
    final Primer manyRows = new Primer(zeros -> {
        writePlanes(this, zeros, 1, zeros, 0);
        sumRows(zeros, zeros, 1, zeros, 0);
        addScaled(this, zeros, 0, zeros, zeros, 4, zeros, zeros);
    });

    NibbleSums(int offset) {
        this.offset = offset;
    }

    /** Writes the sums of one row with several panels: for each block, 64 lanes of each panel. It needs as many zeros as one block has. */
    @PerConstant
    static void sumRow(
            NibbleSums code, long factors, long words, long panelStep, int panels, int blocks, long zeros, long sums) {
        int bytes = panels * ROW_BYTES;
        for (int word = 0; word != blocks * BLOCK_WORDS; word++) {
            long x = (factors + 16L * word) & ADDRESS_MASK;
            ShortVector f0 = pair(x), f1 = pair(x + 4), f2 = pair(x + 8), f3 = pair(x + 12);
            long to = sums + (long) (word >>> 2) * bytes;
            long from = (word & 3) == 0 ? zeros : to;
            long row = words + (long) word * ROW_BYTES;
            int i = 0;
            do {
                long w = (row + (i >>> 8) * (panelStep - ROW_BYTES) + i) & ADDRESS_MASK;
                long before = (from + i) & ADDRESS_MASK, after = (to + i) & ADDRESS_MASK;
                addWord(code, w, before, after, f0, f1, f2, f3);
                addWord(code, w + VECTOR_BYTES, before + VECTOR_BYTES, after + VECTOR_BYTES, f0, f1, f2, f3);
                if (code == INT4) {
                    addWord(
                            code,
                            w + 2L * VECTOR_BYTES,
                            before + 2L * VECTOR_BYTES,
                            after + 2L * VECTOR_BYTES,
                            f0,
                            f1,
                            f2,
                            f3);
                    addWord(
                            code,
                            w + 3L * VECTOR_BYTES,
                            before + 3L * VECTOR_BYTES,
                            after + 3L * VECTOR_BYTES,
                            f0,
                            f1,
                            f2,
                            f3);
                }
                i += (code == INT4 ? 4 : 2) * VECTOR_BYTES;
            } while (i != bytes);
        }
    }

    @Inline
    private static void addWord(
            NibbleSums code,
            long word,
            long before,
            long after,
            ShortVector f0,
            ShortVector f1,
            ShortVector f2,
            ShortVector f3) {
        IntVector nibbles = ints(word);
        IntVector even = plane(code, nibbles, 0), odd = plane(code, nibbles, 1);
        halves(before)
                .add(shorts(even).mul(f0))
                .add(shorts(odd).mul(f1))
                .add(shorts(twoOn(code, even)).mul(f2))
                .add(shorts(twoOn(code, odd)).mul(f3))
                .intoMemorySegment(ALL, after, ORDER);
    }

    /** Returns plane 0 or 1. All shifts are of ints, since C2 gives a shift of shorts its count in a register. */
    @Inline
    private static IntVector plane(NibbleSums code, IntVector word, int index) {
        IntVector shifted = index == 0 ? word : word.lanewise(LSHR, 4);
        return code == INT4
                ? shifted
                : INT_VECTOR.cast(BYTE_VECTOR
                        .cast(shifted.and(0x0F0F0F0F).reinterpretAsBytes())
                        .selectFrom(DOUBLED)
                        .reinterpretAsInts());
    }

    @Inline
    private static IntVector twoOn(NibbleSums code, IntVector plane) {
        return code == INT4 ? plane.lanewise(LSHR, 8) : plane.lanewise(LSHR, 8).and(0x00FF00FF);
    }

    /** Writes the planes of a panel's words, in strips that are two vectors wide. */
    @PerConstant
    static void writePlanes(NibbleSums code, long words, int blocks, long to, long stripStep) {
        for (int i = 0; i < blocks * BLOCK_WORDS * WIDTH; i += LANES) {
            IntVector nibbles = Simd.loadBits(words, i);
            IntVector even = plane(code, nibbles, 0), odd = plane(code, nibbles, 1);
            long target =
                    to + (i & (WIDTH - 1)) / (2 * LANES) * stripStep + (i >>> 6) * 8L * VECTOR_BYTES + 4L * (i & LANES);
            Simd.storeBits(target, 0, even);
            Simd.storeBits(target, 2 * LANES, odd);
            Simd.storeBits(target, 4 * LANES, twoOn(code, even));
            Simd.storeBits(target, 6 * LANES, twoOn(code, odd));
        }
    }

    /** Writes each block's sums of {@link #ROWS} rows with one strip of planes. A block's lie a panel's width apart. */
    static void sumRows(long factors, long strip, int blocks, long sums, long rowStep) {
        long x = factors & ADDRESS_MASK;
        long w = strip & ADDRESS_MASK;
        for (int block = 0; block != blocks; block++) {
            ShortVector zero = ShortVector.zero(HALVES);
            ShortVector a0 = zero, a1 = zero, b0 = zero, b1 = zero, c0 = zero, c1 = zero, d0 = zero, d1 = zero;
            int left = BLOCK / 4;
            // As in MicroKernel, there are two terms in a turn, and tests that never succeed hold C2's schedule in
            // order.
            do {
                ShortVector u = halves(w), v = halves(w + VECTOR_BYTES);
                ShortVector f = pair(x), g = pair(x + ROW_STEP);
                a0 = a0.add(u.mul(f));
                a1 = a1.add(v.mul(f));
                b0 = b0.add(u.mul(g));
                b1 = b1.add(v.mul(g));
                if (w == 1) break;
                f = pair(x + 2 * ROW_STEP);
                g = pair(x + 3 * ROW_STEP);
                c0 = c0.add(u.mul(f));
                c1 = c1.add(v.mul(f));
                d0 = d0.add(u.mul(g));
                d1 = d1.add(v.mul(g));
                if (w == 2) break;
                u = halves(w + 2L * VECTOR_BYTES);
                v = halves(w + 3L * VECTOR_BYTES);
                f = pair(x + 4);
                g = pair(x + ROW_STEP + 4);
                a0 = a0.add(u.mul(f));
                a1 = a1.add(v.mul(f));
                b0 = b0.add(u.mul(g));
                b1 = b1.add(v.mul(g));
                if (w == 3) break;
                f = pair(x + 2 * ROW_STEP + 4);
                g = pair(x + 3 * ROW_STEP + 4);
                c0 = c0.add(u.mul(f));
                c1 = c1.add(v.mul(f));
                d0 = d0.add(u.mul(g));
                d1 = d1.add(v.mul(g));
                x = (x + 8) & ADDRESS_MASK;
                w = (w + 4L * VECTOR_BYTES) & ADDRESS_MASK;
            } while (--left != 0);
            long to = sums + (long) block * ROW_BYTES;
            keep(to, a0, a1);
            keep(to + rowStep, b0, b1);
            keep(to + 2 * rowStep, c0, c1);
            keep(to + 3 * rowStep, d0, d1);
        }
    }

    /**
     * Adds the blocks' sums, in order and each times its two scales, to four vectors of outputs.
     *
     * @param ofInput for each block, what takes the weights' offset out of a lane, and then the input's scale
     */
    @PerConstant
    static void addScaled(
            NibbleSums code, long sums, long blockStep, long scales, long ofInput, int blocks, long addend, long to) {
        FloatVector a = floats(addend & ADDRESS_MASK, 0),
                b = floats(addend & ADDRESS_MASK, 1),
                c = floats(addend & ADDRESS_MASK, 2),
                d = floats(addend & ADDRESS_MASK, 3);
        int block = 0;
        do {
            long input = (ofInput + 8L * block) & ADDRESS_MASK;
            ShortVector correction = pair(input);
            FloatVector x = Simd.splat(ALL.get(JAVA_FLOAT_UNALIGNED, input + 4));
            long own = (sums + block * blockStep) & ADDRESS_MASK,
                    scale = (scales + (long) block * ROW_BYTES) & ADDRESS_MASK;
            a = total(code, own, correction).mul(floats(scale, 0)).fma(x, a);
            b = total(code, own + VECTOR_BYTES, correction)
                    .mul(floats(scale, 1))
                    .fma(x, b);
            c = total(code, own + 2L * VECTOR_BYTES, correction)
                    .mul(floats(scale, 2))
                    .fma(x, c);
            d = total(code, own + 3L * VECTOR_BYTES, correction)
                    .mul(floats(scale, 3))
                    .fma(x, d);
        } while (++block != blocks);
        Simd.store(to, 0, a);
        Simd.store(to, LANES, b);
        Simd.store(to, 2 * LANES, c);
        Simd.store(to, 3 * LANES, d);
    }

    /** In int4 only the sum of a word's two lanes is exact, and fits 16 bits. In mxfp4 each is exact, and their sum may not fit. */
    @Inline
    private static FloatVector total(NibbleSums code, long sums, ShortVector correction) {
        IntVector lanes = INT_VECTOR.cast(halves(sums).add(correction).reinterpretAsInts());
        IntVector low = lanes.lanewise(LSHL, 16);
        return Simd.floats((code == INT4
                        ? lanes.add(low).lanewise(ASHR, 16)
                        : lanes.lanewise(ASHR, 16).add(low.lanewise(ASHR, 16)))
                .convertShape(I2F, Simd.FLOATS, 0));
    }

    @Inline
    private static ShortVector shorts(IntVector ints) {
        return SHORT_VECTOR.cast(ints.reinterpretAsShorts());
    }

    @Inline
    private static ShortVector halves(long address) {
        return ShortVector.fromMemorySegment(HALVES, ALL, address, ORDER);
    }

    @Inline
    private static IntVector ints(long address) {
        return IntVector.fromMemorySegment(INTS, ALL, address, ORDER);
    }

    @Inline
    private static FloatVector floats(long address, long vector) {
        return FloatVector.fromMemorySegment(Simd.FLOATS, ALL, address + vector * VECTOR_BYTES, ORDER);
    }

    @Inline
    private static ShortVector pair(long address) {
        return shorts(IntVector.broadcast(INTS, ALL.get(JAVA_INT_UNALIGNED, address)));
    }

    @Inline
    private static void keep(long to, ShortVector first, ShortVector second) {
        first.intoMemorySegment(ALL, to & ADDRESS_MASK, ORDER);
        second.intoMemorySegment(ALL, (to & ADDRESS_MASK) + VECTOR_BYTES, ORDER);
    }
}
