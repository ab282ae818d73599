package dev.mezzo.kernels.internal.panel;

import static dev.mezzo.kernels.internal.matmul.FewRows.WIDTH;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static jdk.incubator.vector.VectorOperators.LSHL;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.kernels.internal.cast.IntCodec;
import dev.mezzo.kernels.internal.cast.LoadConversion;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.IntVector;

/** The scales of a weight, with a word for each block. */
public record PanelScales(WordMatrix words, DType dtype, long blockRows, long blockColumns) {
    /** Returns the address of 64 floats for each of some blocks along a panel. What it takes of the space stays taken. */
    long read(long panel, long first, int count, Workspace space) {
        long stored = space.take((long) count * WIDTH * words.word());
        if (blockRows > 1) {
            for (int lane = 0; lane < WIDTH; lane++) {
                long row = Math.min(Layout.quotient(panel * WIDTH + lane, blockRows), words.rows() - 1);
                for (int block = 0; block < count; block++) {
                    Raw.setInt(
                            stored,
                            block * WIDTH + lane,
                            Raw.getInt(words.address() + row * words.rowBytes() + 4 * first, block));
                }
            }
        } else {
            stored = words.read(panel, first, count, stored, space);
        }
        if (dtype == DType.F32) {
            return stored;
        }
        long floats = space.floats((long) count * WIDTH);
        if (dtype == DType.U8) {
            widenExponents(stored, floats, count * WIDTH);
        } else if (words.isBoosted(panel)) {
            widenBoosted(stored, floats, count * WIDTH);
        } else {
            LoadConversion.copyRows(
                    dtype == DType.F16 ? LoadConversion.F16 : LoadConversion.BF16,
                    stored,
                    0,
                    1,
                    count * WIDTH,
                    floats,
                    0);
        }
        return floats;
    }

    private static void widenBoosted(long from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            Simd.store(
                    to, i, WordEncoding.ofBoosted(IntCodec.loadShorts(from, i).lanewise(LSHL, 13)));
        }
    }

    /** The least and the largest E8M0 are a subnormal and NaN, which both have the first bit of the fraction set. */
    private static void widenExponents(long from, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            IntVector biased = IntCodec.loadBytes(from, i).and(0xFF);
            IntVector special = biased.add(1).and(0xFE).sub(1).and(1 << 22);
            Simd.storeBits(to, i, biased.lanewise(LSHL, 23).or(special));
        }
    }
}
