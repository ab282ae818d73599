package dev.mezzo.models.internal.folder;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStream;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/** Reads the scaled matrices of a file, and narrows wide ones as they arrive. All that it returns is in the caller's memory scope. */
final class ScaledWeights {
    /** What goes with a layer's "weight", by the ending that is added to that name. The second also multiplies, despite its name. */
    static final List<String> SCALES = List.of("_scale", "_scale_inv");

    static final String PACKED = "_packed";
    static final String ZERO_POINT = "_zero_point";
    static final String SHAPE = "_shape";
    private static final String GROUP_INDEX = "_g_idx";

    private final TensorFile file;
    private final Quantization quantization;

    ScaledWeights(TensorFile file, Quantization quantization) {
        this.file = file;
        this.quantization = quantization;
    }

    /** Returns the stored name of a weight's scales, if it is codes that have some. */
    Optional<String> scalesOf(String weight) {
        boolean codes = !file.names().contains(weight)
                || (file.canRead(weight) && file.dtype(weight).byteSize() == 1);
        return SCALES.stream()
                .map(weight::concat)
                .filter(name -> codes && file.names().contains(name))
                .findFirst();
    }

    ScaledTensor read(String weight, String scaleName, Shape shape) throws IOException {
        String codeName = file.names().contains(weight + PACKED) ? weight + PACKED : weight;
        String types = file.typeName(codeName) + " "
                + (file.typeName(scaleName).matches("F32|F16|BF16") ? "float" : file.typeName(scaleName));
        ScaledFormat kind = switch (types) {
            case "I8 float" -> ScaledFormat.INT8;
            case "F8_E4M3 float" -> ScaledFormat.E4M3;
            case "F8_E4M3 U8" -> ScaledFormat.MXFP8;
            case "U8 U8" -> ScaledFormat.MXFP4;
            case "I32 float" -> ScaledFormat.INT4;
            default ->
                throw refusal(
                        "%s is %s with scales of %s, which is not int8, int4, e4m3, mxfp8 or mxfp4; use the model that this was made from"
                                .formatted(codeName, file.typeName(codeName), file.typeName(scaleName)));
        };
        try (var _ = MemoryScope.open()) {
            if (file.names().contains(weight + GROUP_INDEX)) {
                throw refusal(
                        "%s puts the groups in another order (actorder); use a model that was quantised without that"
                                .formatted(weight + GROUP_INDEX));
            }
            // Packed zero points are never all zero as they are stored, and a symmetric model has none.
            if (file.names().contains(weight + ZERO_POINT)
                    && file.read(weight + ZERO_POINT).to(DType.F32).any().item() != 0) {
                throw refusal("%s has zero points; use a model that was quantised symmetrically".formatted(weight));
            }
            Tensor scales = file.read(scaleName);
            scales = scales.rank() < 2 ? scales.reshape(-1, 1) : scales;
            boolean floating = scales.dtype().isFloating();
            ScaledFormat format = floating ? withBlocks(kind, weight, shape, scales.shape()) : kind;
            if (kind.equals(ScaledFormat.INT4)) {
                quantization.requireFourBitIntegers();
                Tensor codes = PackedWords.toBytes(file.stream(codeName), Math.ceilDiv(shape.size(1), 2));
                return ScaledTensor.ofParts(codes, scales, format, shape).keep();
            }
            return ScaledTensor.ofParts(file.read(codeName), floating ? scales.to(DType.F32) : scales, format, shape)
                    .keep();
        } catch (IllegalArgumentException e) {
            throw refusal(
                    "%s and its scales do not make a weight of shape %s (%s); check that they and config.json are of one model"
                            .formatted(codeName, shape, e.getMessage()));
        }
    }

    /** Finds the blocks that give a matrix its number of scales. If the config states none that do, they divide it evenly. */
    private ScaledFormat withBlocks(ScaledFormat kind, String weight, Shape matrix, Shape scales) throws IOException {
        List<Quantization.BlockSize> stated =
                quantization.blocksOf(weight.substring(0, Math.max(weight.lastIndexOf('.'), 0))).stream()
                        .filter(block -> fits(matrix.size(0), block.rows(), scales.size(0))
                                && fits(matrix.size(1), block.columns(), scales.size(1)))
                        .toList();
        if (stated.size() > 1 && scales.size(1) > 1) {
            throw refusal(
                    "the scales of %s fit several groups of quantization_config; use the model that this was made from"
                            .formatted(weight));
        }
        return stated.size() == 1
                ? kind.perBlock(
                        side(stated.getFirst().rows()), side(stated.getFirst().columns()))
                : kind.perBlock(even(matrix.size(0), scales.size(0)), even(matrix.size(1), scales.size(1)));
    }

    private static boolean fits(long size, long block, long scales) {
        return Math.ceilDiv(size, side(block)) == scales;
    }

    /** A config says "the whole side" by 0 or by the largest int. */
    private static long side(long stated) {
        return stated == 0 || stated == Integer.MAX_VALUE ? Long.MAX_VALUE : stated;
    }

    private static long even(long size, long scales) {
        return scales <= 1 ? Long.MAX_VALUE : size / scales;
    }

    /** Holds a few rows of the wide matrix at a time, unless its blocks are taller than a row. */
    ScaledTensor narrow(String weight, TensorStream values, ScaledFormat format, Rounding rounding) throws IOException {
        try (var _ = MemoryScope.open()) {
            if (format.blockRows() > 1) {
                return ScaledTensor.of(finite(weight, values.toTensor()), format, rounding)
                        .keep();
            }
            long rows = values.shape().size(0);
            long columns = values.shape().size(1);
            ScaledTensor one = ScaledTensor.of(Tensor.zeros(1, columns), format);
            Tensor codes = Tensor.zeros(one.codes().dtype(), rows, one.codes().size(1));
            Tensor scales =
                    Tensor.zeros(one.scales().dtype(), rows, one.scales().size(1));
            values.forEachRows((piece, first) -> {
                ScaledTensor part = ScaledTensor.of(
                        finite(weight, piece), format, rounding.startingAt(rounding.firstIndex() + first * columns));
                codes.slice(0, first, first + piece.size(0)).copyInPlace(part.codes());
                scales.slice(0, first, first + piece.size(0)).copyInPlace(part.scales());
            });
            return ScaledTensor.ofParts(codes, scales, format, values.shape()).keep();
        }
    }

    private Tensor finite(String weight, Tensor values) throws IOException {
        if (values.isFinite().all().item() == 0) {
            throw refusal("%s is not finite, and so cannot be narrowed; check the weights with 'mezzo inspect'"
                    .formatted(weight));
        }
        return values;
    }

    IOException refusal(String reason) {
        return JsonFile.absent(file.paths().getFirst()).refusal(reason);
    }
}
