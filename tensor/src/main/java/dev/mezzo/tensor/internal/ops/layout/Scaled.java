package dev.mezzo.tensor.internal.ops.layout;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.kernels.internal.cast.Code;
import dev.mezzo.kernels.internal.cast.Operand;
import dev.mezzo.kernels.internal.cast.Quantizer;
import dev.mezzo.kernels.internal.cast.ScaledMatrix;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.fusion.Folds;
import dev.mezzo.tensor.internal.handle.Blocks;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import dev.mezzo.tensor.internal.handle.Types;

/** Contiguous codes and scales, and the operations that make them and look into them. */
public record Scaled(Handle codes, Handle scales, Blocks blocks) {
    private static final String NAME = "ScaledTensor";

    public static Scaled quantised(Tensor values, Blocks blocks, Rounding rounding) {
        if (!values.dtype().isFloating()) {
            throw new IllegalArgumentException(
                    "%s: the values are %s; cast them to a floating dtype, or pass codes to ofParts"
                            .formatted(NAME, values.dtype()));
        }
        try (var _ = Scope.open()) {
            Handle in = Handle.of(values).pin(NAME);
            Scaled out = new Scaled(
                    Handle.empty(blocks.code().stored, blocks.ofCodes()),
                    Handle.empty(blocks.code().scale, blocks.ofScales()),
                    blocks);
            if (values.numel() > 0) {
                boolean finite = Quantizer.fill(out.matrix(), rowMajor(in), rounding);
                if (!finite && blocks.code() == Code.INT4 && Folds.allFinite(in)) {
                    throw new IllegalArgumentException(
                            "%s: a value is 524,160 or more, which the f16 scales of int4 cannot reach; use another format"
                                    .formatted(NAME));
                }
            }
            return out.kept();
        }
    }

    private static Operand rowMajor(Handle values) {
        return (values.operand().liesAcross() ? values.packed(values.dtype()) : values).operand();
    }

    /** Returns the codes that are nearest to other values of this shape, with a copy of these scales. */
    public Scaled requantised(Tensor values) {
        try (var _ = Scope.open()) {
            Scaled out = new Scaled(
                    Handle.empty(blocks.code().stored, blocks.ofCodes()),
                    scales.pin(NAME).copy(scales.dtype()),
                    blocks);
            Quantizer.fillCodes(out.matrix(), rowMajor(Handle.of(values).pin(NAME)));
            return out.kept();
        }
    }

    /** Returns a vector with the one scale 1, whose codes are still to be written. */
    public static Scaled withUnitScale(Code code, long length) {
        Blocks blocks = new Blocks(code, Shape.of(length), 1, length);
        return new Scaled(
                Handle.zeros(code.stored, blocks.ofCodes()),
                Handle.of(Tensor.full(code.scale == DType.U8 ? 127 : 1, code.scale, 1, 1)),
                blocks);
    }

    /** Returns what each scale multiplies by, as f32. */
    public Tensor scaleValues() {
        return scales.dtype() == DType.U8
                ? Tensor.scalar(2.0, DType.F64)
                        .pow(scales.to(DType.F64).sub(127))
                        .to(DType.F32)
                : scales.to(DType.F32);
    }

    public static Scaled checked(Tensor codes, Tensor scales, Blocks blocks) {
        Code code = blocks.code();
        if (codes.dtype() != code.stored
                || !code.takesScales(scales.dtype())
                || !codes.shape().equals(blocks.ofCodes())
                || !scales.shape().equals(blocks.ofScales())) {
            throw new IllegalArgumentException(
                    "ofParts: the codes are %s %s and the scales %s %s; values of shape %s in this format need %s %s and %s %s"
                            .formatted(
                                    codes.dtype(),
                                    codes.shape(),
                                    scales.dtype(),
                                    scales.shape(),
                                    blocks.shape(),
                                    code.stored,
                                    blocks.ofCodes(),
                                    code.scale,
                                    blocks.ofScales()));
        }
        try (var _ = Scope.open()) {
            Scaled parts = new Scaled(
                    Handle.of(codes).pin(NAME).packed(code.stored),
                    Handle.of(scales).pin(NAME).packed(scales.dtype()),
                    blocks);
            if (code.stored.isFloating() && !Folds.allFinite(parts.codes)) {
                throw new IllegalArgumentException(
                        "ofParts: a code is NaN; give its block the scale NaN instead, or replace it");
            }
            return parts.kept();
        }
    }

    private Scaled kept() {
        codes.keep();
        scales.keep();
        return this;
    }

    /** Returns handles of the running operation's own, which no other thread can free. */
    public Scaled pin(String operation) {
        return new Scaled(codes.pin(operation), scales.pin(operation), blocks);
    }

    /** Only for values that are not empty, on handles that the running operation holds. */
    public ScaledMatrix matrix() {
        return blocks.matrix(codes.operand(), scales.operand());
    }

    public Tensor widened() {
        return Scope.call(() -> {
            Scaled own = pin("toTensor");
            Handle out = Handle.empty(DType.F32, blocks.shape());
            if (out.numel() > 0) {
                own.matrix().widen(out.operand());
            }
            return out;
        });
    }

    /** Looks up the codes and the scales of each row, and only then widens them. */
    public Tensor rowsAt(Tensor indices) {
        if (blocks.shape().rank() != 2) {
            throw new IllegalArgumentException(
                    "embedding: the table has shape %s; pass a matrix with a row per index".formatted(blocks.shape()));
        }
        return Lookup.EMBEDDING.apply(
                call -> {
                    Tensor rows = Types.indices("embedding", call.argument(0));
                    Tensor ownCodes = rows.embedding(codes);
                    Tensor ownScales =
                            (blocks.blockRows() == 1 ? rows : rows.floorDiv(blocks.blockRows())).embedding(scales);
                    Blocks chosen = new Blocks(
                            blocks.code(),
                            Dims.withLast(indices.shape(), blocks.shape().size(1)),
                            1,
                            blocks.blockColumns());
                    return new Scaled(Handle.of(ownCodes), Handle.of(ownScales), chosen).widened();
                },
                indices);
    }
}
