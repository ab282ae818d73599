package dev.mezzo.spark.internal;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.util.Map;
import java.util.Objects;

/** Compresses the vectors that the driver and the executors exchange. In 8 bits, each block of a vector has a scale. */
public final class UpdateCodec {
    /** The length of such a vector is a multiple of this. */
    static final int BLOCK = 256;

    private static final String VALUES = "values";
    private static final String SCALES = "scales";

    private UpdateCodec() {}

    /** Rounds a vector to F32, BF16 or I8. */
    public static Map<String, SerializedTensor> encode(Tensor vector, DType dtype) {
        try (var _ = MemoryScope.open()) {
            if (dtype != DType.I8) {
                return SerializedTensor.all(Map.of(VALUES, vector.to(dtype)));
            }
            ScaledTensor scaled = ScaledTensor.of(vector.reshape(-1, BLOCK), ScaledFormat.INT8);
            return SerializedTensor.all(Map.of(VALUES, scaled.codes(), SCALES, scaled.scales()));
        }
    }

    /** Returns a new vector of f32. */
    public static Tensor decode(Map<String, SerializedTensor> message) {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> parts = SerializedTensor.toTensors(message);
            Tensor values = Objects.requireNonNull(parts.get(VALUES));
            Tensor scales = parts.get(SCALES);
            Tensor wide = scales == null
                    ? values.to(DType.F32)
                    : ScaledTensor.ofParts(values, scales, ScaledFormat.INT8, values.shape())
                            .toTensor();
            return wide.reshape(-1).keep();
        }
    }

    /**
     * Returns the message that brings the executors' weights to the driver's. It is their difference, so the next
     * message makes up for its rounding error. In f32 it is the weights themselves, since adding a difference would round.
     */
    public static Map<String, SerializedTensor> encodeDifference(Tensor weights, Tensor shared, DType dtype) {
        return encode(dtype == DType.F32 ? weights : weights.sub(shared), dtype);
    }

    /** Moves the executors' weights by such a message. It gives the same bits on the driver and on each of them. */
    public static void applyDifference(Tensor shared, Map<String, SerializedTensor> message, DType dtype) {
        try (var _ = MemoryScope.open()) {
            var _ = dtype == DType.F32 ? shared.copyInPlace(decode(message)) : shared.addInPlace(decode(message));
        }
    }
}
