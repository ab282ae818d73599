package dev.mezzo.tensor;

import dev.mezzo.core.DType;
import dev.mezzo.kernels.internal.cast.Code;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How a {@link ScaledTensor} stores its values: the kind of code, and which elements share a scale. A tensor counts as a
 * matrix whose rows run along its last dimension. Immutable.
 */
public final class ScaledFormat {
    private static final long ALL = Long.MAX_VALUE;

    /** Integers from -127 to 127, with an f32 scale for each row. */
    public static final ScaledFormat INT8 = new ScaledFormat(Code.INT8, 1, ALL);

    /** {@link DType#F8_E4M3}, with an f32 scale for each row. */
    public static final ScaledFormat E4M3 = new ScaledFormat(Code.E4M3, 1, ALL);

    /** OCP's MXFP8: {@link DType#F8_E4M3}, with a power of two for every 32 elements of a row. */
    public static final ScaledFormat MXFP8 = new ScaledFormat(Code.MXFP8, 1, 32);

    /** OCP's MXFP4: floats of 4 bits, with a power of two for every 32 elements of a row. */
    public static final ScaledFormat MXFP4 = new ScaledFormat(Code.MXFP4, 1, 32);

    /**
     * Integers from -8 to 7, with an f16 scale for every 32 elements of a row. A product with such a weight rounds its
     * input to 8 bits, with a scale for every 32, and multiplies integers.
     */
    public static final ScaledFormat INT4 = new ScaledFormat(Code.INT4, 1, 32);

    final Code code;
    private final long blockRows;
    private final long blockColumns;

    private ScaledFormat(Code code, long blockRows, long blockColumns) {
        this.code = code;
        this.blockRows = blockRows;
        this.blockColumns = blockColumns;
    }

    /** Returns the constant that has this name, in any letter case. */
    public static ScaledFormat parse(String name) {
        return Stream.of(INT8, E4M3, MXFP8, MXFP4, INT4)
                .filter(format -> format.name().equalsIgnoreCase(name))
                .findAny()
                .orElseThrow(() -> new IllegalArgumentException(
                        "unknown format '%s'; use int8, int4, e4m3, mxfp8 or mxfp4".formatted(name)));
    }

    /** Returns this format with one scale for a whole tensor. */
    public ScaledFormat perTensor() {
        return perBlock(ALL, ALL);
    }

    /** Returns this format with a scale for each block of this size. The last blocks of a tensor may be part empty. */
    public ScaledFormat perBlock(long rows, long columns) {
        if (code.scale == DType.U8) {
            throw new IllegalArgumentException(
                    "ScaledFormat: %s always has blocks of 32; use INT8 or E4M3".formatted(name()));
        } else if (rows < 1 || columns < 1) {
            throw new IllegalArgumentException(
                    "perBlock: got %d by %d; pass sizes of 1 or more".formatted(rows, columns));
        } else if (code == Code.INT4 && (rows != 1 || (columns % 32 != 0 && columns != ALL))) {
            throw new IllegalArgumentException(
                    "perBlock: got %d by %d for int4; pass 1 by a multiple of 32, or by Long.MAX_VALUE"
                            .formatted(rows, columns));
        }
        return new ScaledFormat(code, rows, columns);
    }

    /** Returns the largest magnitude that can be narrowed. Only the f16 scales of int4 limit it to less than f32 holds. */
    public float largest() {
        return code == Code.INT4 ? Math.nextDown(524_160f) : Float.MAX_VALUE;
    }

    /** Returns "int8", "int4", "e4m3", "mxfp8" or "mxfp4". */
    public String name() {
        return code.name().toLowerCase(Locale.ROOT);
    }

    /** Returns how many rows share a scale, which is {@link Long#MAX_VALUE} if all do. */
    public long blockRows() {
        return blockRows;
    }

    /** Returns how many columns share a scale, which is {@link Long#MAX_VALUE} if all do. */
    public long blockColumns() {
        return blockColumns;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof ScaledFormat that
                && code == that.code
                && blockRows == that.blockRows
                && blockColumns == that.blockColumns;
    }

    @Override
    public int hashCode() {
        return Objects.hash(name(), blockRows, blockColumns);
    }

    @Override
    public String toString() {
        if (equals(parse(name()))) {
            return name();
        }
        return name()
                + (blockRows == ALL && blockColumns == ALL
                        ? " per tensor"
                        : " per block of %d by %d".formatted(blockRows, blockColumns));
    }
}
