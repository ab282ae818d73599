package dev.mezzo.spark.internal;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import java.io.Serial;
import java.io.Serializable;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** A tensor as flat bytes. It is a class, as is all that a round sends, since Spark's Kryo cannot make a record. */
public final class SerializedTensor implements Serializable {
    @Serial
    private static final long serialVersionUID = 1;

    private static final int MAX_BYTES = 2_000_000_000;

    private final DType dtype;
    private final long[] shape;
    private final byte[] bytes;

    public SerializedTensor(Tensor tensor) {
        long size = tensor.numel() * tensor.dtype().byteSize();
        if (size > MAX_BYTES) {
            throw new IllegalArgumentException(
                    "DataParallel: a tensor of shape %s has over %,d bytes, and cannot be sent; train fewer parameters, as with LoRA"
                            .formatted(tensor.shape(), MAX_BYTES));
        }
        this.dtype = tensor.dtype();
        this.shape = tensor.shape().toArray();
        this.bytes = new byte[(int) size];
        tensor.copyTo(MemorySegment.ofArray(bytes));
    }

    public Tensor toTensor() {
        return Tensor.copyOf(MemorySegment.ofArray(bytes), dtype, shape);
    }

    public boolean isSameAs(SerializedTensor other) {
        return Arrays.equals(bytes, other.bytes);
    }

    public static Map<String, SerializedTensor> all(Map<String, Tensor> tensors) {
        Map<String, SerializedTensor> packed = new HashMap<>();
        tensors.forEach((name, tensor) -> packed.put(name, new SerializedTensor(tensor)));
        return packed;
    }

    public static Map<String, Tensor> toTensors(Map<String, SerializedTensor> packed) {
        Map<String, Tensor> tensors = new HashMap<>();
        packed.forEach((name, each) -> tensors.put(name, each.toTensor()));
        return tensors;
    }
}
