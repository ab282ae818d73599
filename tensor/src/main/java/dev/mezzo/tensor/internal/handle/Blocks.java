package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.core.internal.Shapes;
import dev.mezzo.kernels.internal.cast.Code;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.ScaledMatrix;

/** How values of some shape are cut into blocks that share a scale, and so which tensors hold their codes and scales. */
public record Blocks(Code code, Shape shape, long blockRows, long blockColumns) {
    /** The elements in a block of what training keeps in 8 bits, whatever its shape. Their scale adds 3%. */
    public static final int RUN = 128;

    public Blocks {
        if (shape.rank() == 0) {
            throw new IllegalArgumentException("ScaledTensor: a scalar has no rows to scale; reshape it to [1]");
        }
    }

    /** Returns the blocks of one row of E4M3, in which activations and an optimizer's averages are kept. */
    public static Blocks inRuns(long count) {
        return new Blocks(Code.E4M3, Shape.of(count), 1, RUN);
    }

    private long rows() {
        return Shapes.product(shape, 0, shape.rank() - 1);
    }

    public Shape ofCodes() {
        return Shapes.with(shape, shape.rank() - 1, code.bytes(shape.size(-1)));
    }

    public Shape ofScales() {
        return Shape.of(Math.ceilDiv(rows(), blockRows), Math.ceilDiv(shape.size(-1), blockColumns));
    }

    /** The shape is not empty. Raw addresses are taken only here, from operands that the caller holds. */
    public ScaledMatrix matrix(Operand codes, Operand scales) {
        requireParts(codes.stored(), scales.stored());
        return new ScaledMatrix(
                code,
                codes.address(0),
                scales.address(0),
                scales.stored(),
                rows(),
                shape.size(-1),
                blockRows,
                blockColumns);
    }

    /** Casting a layer is the one thing that can change the parts, which were checked when they were put together. */
    public void requireParts(DType codes, DType scales) {
        if (codes != code.stored || !code.takesScales(scales)) {
            throw new IllegalStateException(
                    "ScaledTensor: its codes are now %s and its scales %s, not %s and %s; a layer was cast with them as its buffers, so register them with BufferOption.WIDE"
                            .formatted(codes, scales, code.stored, code.scale));
        }
    }
}
