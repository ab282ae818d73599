package dev.mezzo.kernels.internal.cast;

import static dev.mezzo.kernels.internal.parallel.Workspace.TILE;
import static dev.mezzo.kernels.internal.simd.Simd.INTS;
import static dev.mezzo.kernels.internal.simd.Simd.LANES;
import static dev.mezzo.kernels.internal.simd.Simd.store;
import static jdk.incubator.vector.VectorOperators.GE;
import static jdk.incubator.vector.VectorOperators.LSHR;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Layout;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.kernels.internal.parallel.Workers;
import dev.mezzo.kernels.internal.parallel.Workspace;
import dev.mezzo.kernels.internal.simd.Domain;
import dev.mezzo.kernels.internal.simd.PerConstant;
import dev.mezzo.kernels.internal.simd.Raw;
import dev.mezzo.kernels.internal.simd.Runs;
import dev.mezzo.kernels.internal.simd.Simd;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorOperators;

/**
 * Codes and their scales, both row-major and without gaps, by their addresses. A value is its code times the scale of its
 * block, rounded to f32. The last block of a row or a column may be part empty.
 */
public final class ScaledMatrix {
    private static final IntVector NIBBLE_SHIFTS =
            IntVector.zero(INTS).addIndex(4).and(31);
    private static final VectorMask<Integer> SECOND_WORD =
            IntVector.zero(INTS).addIndex(1).compare(GE, 8);

    public final Code code;
    public final long rows;
    public final long columns;
    final long blockRows;
    final long blockColumns;

    /** A column shifted right by this is its block, if blocks are whole pairs of vectors at any width; else it is -1. */
    private final int shift;

    final DType scaleType;

    private final long codes;
    private final long scales;
    private final long codeStep;
    private final long scaleStep;

    /** No size is zero. A block may be larger than the matrix. */
    public ScaledMatrix(
            Code code,
            long codes,
            long scales,
            DType scaleType,
            long rows,
            long columns,
            long blockRows,
            long blockColumns) {
        this.scaleType = scaleType;
        this.code = code;
        this.codes = codes;
        this.scales = scales;
        this.rows = rows;
        this.columns = columns;
        this.blockRows = Math.min(blockRows, rows);
        this.blockColumns = Math.min(blockColumns, columns);
        this.codeStep = code.bytes(columns);
        this.scaleStep = Math.ceilDiv(columns, blockColumns) * scaleType.byteSize();
        boolean regular = blockColumns >= 32 && blockColumns <= TILE && Long.bitCount(blockColumns) == 1;
        this.shift = blockColumns >= columns ? 31 : regular ? Long.numberOfTrailingZeros(blockColumns) : -1;
    }

    /** Returns the address of the byte that holds an element's code. */
    long codeAt(long row, long column) {
        return codes + row * codeStep + (code.isNibbles() ? column >> 1 : column);
    }

    long scaleAt(long row, long column) {
        long down = blockRows == 1 ? row : Layout.quotient(row, blockRows);
        long across = column < blockColumns ? 0 : Layout.quotient(column, blockColumns);
        return scales + down * scaleStep + across * scaleType.byteSize();
    }

    /** Writes {@code n} values, from a row-major index on, as f32 to a tile that has room for whole vectors. */
    public void read(long index, int n, long tile, Workspace space) {
        long row = Layout.quotient(index, columns);
        long column = index - row * columns;
        for (int done = 0; done < n; ) {
            long within =
                    column < blockColumns ? column : column - Layout.quotient(column, blockColumns) * blockColumns;
            boolean several = shift >= 0 && within == 0;
            int count = (int)
                    Math.min(Math.min(Math.min(n - done, TILE), columns - column), several ? n : blockColumns - within);
            int skipped = code.isNibbles() ? (int) column & 1 : 0;
            boolean direct = skipped == 0 && done % LANES == 0;
            long to = direct ? tile + 4L * done : space.halfway;
            long scale = scaleAt(row, column);
            if (Promotion.isHalf(scaleType)) {
                Codec.widen(
                        scaleType,
                        scale,
                        Domain.FLOAT,
                        space.staging,
                        several ? ((count - 1) >>> shift) + 1 : 1,
                        space);
                scale = space.staging;
            }
            decode(code, codeAt(row, column), scale, several ? shift : 31, to, skipped + count);
            if (!direct) {
                Runs.copy(to + 4L * skipped, 0, tile + 4L * done, 0, 1, 4 * count);
            }
            done += count;
            column += count;
            if (column == columns) {
                row++;
                column = 0;
            }
        }
    }

    @PerConstant
    private static void decode(Code code, long codes, long scales, int shift, long to, int n) {
        for (int i = 0; i < n; i += LANES) {
            FloatVector values;
            if (code == Code.MXFP4 || code == Code.INT4) {
                IntVector words = IntVector.broadcast(INTS, Raw.getInt(codes + (i >> 1), 0));
                if (LANES == 16) {
                    words = words.blend(Raw.getInt(codes + (i >> 1), 1), SECOND_WORD);
                }
                IntVector nibbles = words.lanewise(LSHR, NIBBLE_SHIFTS);
                values = code == Code.MXFP4
                        ? Code.ofNibbles(nibbles)
                        : (FloatVector) nibbles.and(15).sub(8).convertShape(VectorOperators.I2F, Simd.FLOATS, 0);
            } else {
                IntVector bytes = IntCodec.loadBytes(codes, i);
                values = code == Code.INT8
                        ? (FloatVector) bytes.convertShape(VectorOperators.I2F, Simd.FLOATS, 0)
                        : Code.ofE4m3(bytes);
            }
            store(to, i, values.mul(Code.scale(code, scales, i >>> shift)));
        }
    }

    /** Returns the scale at an address. */
    float scale(long address, int block) {
        return switch (scaleType) {
            case F16 -> Float.float16ToFloat(Raw.getShort(address, block));
            case BF16 -> Float.intBitsToFloat(Raw.getShort(address, block) << 16);
            default -> Code.scale(code, address, block);
        };
    }

    /** Rounds all values into an operand of as many elements. */
    public void widen(Operand out) {
        Workers.splitTiles(out.count(), 2, (from, to, space) -> {
            long tile = space.floats(TILE);
            for (long index = from; index < to; index += TILE) {
                int n = (int) Math.min(TILE, to - index);
                long target = out.target(Domain.FLOAT, index, n, tile);
                read(index, n, target, space);
                out.write(Domain.FLOAT, index, n, target, space);
            }
        });
    }
}
