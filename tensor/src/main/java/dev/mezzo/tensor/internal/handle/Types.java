package dev.mezzo.tensor.internal.handle;

import dev.mezzo.core.DType;
import dev.mezzo.core.internal.Promotion;
import dev.mezzo.tensor.Tensor;
import java.util.function.IntFunction;

/** The dtype rules that operations share. */
public final class Types {
    private Types() {}

    /** Tells whether autocast may touch this dtype. */
    public static boolean isRecastable(DType dtype) {
        return dtype == DType.F32 || Promotion.isHalf(dtype);
    }

    /** Returns the dtype in which tensors meet for arithmetic. */
    public static DType promoted(String operation, Tensor... tensors) {
        for (Tensor tensor : tensors) {
            if (Promotion.isFloat8(tensor.dtype())) {
                throw new IllegalArgumentException(
                        "%s: %s is for storage and matrix inputs; cast it first, as with to(DType.F32)"
                                .formatted(operation, tensor.dtype()));
            }
        }
        return promoted(tensors, tensors.length, i -> tensors[i].dtype());
    }

    /** As {@link #promoted}, with f32 in place of an integer or boolean result. */
    public static DType floating(String operation, Tensor... tensors) {
        DType promoted = promoted(operation, tensors);
        return promoted.isFloating() ? promoted : DType.F32;
    }

    /** Promotes as PyTorch does: a 0-d tensor counts only beyond the others' category, and a Java number after that. */
    public static DType promoted(Tensor[] tensors, int count, IntFunction<DType> dtypeAt) {
        DType strong = DType.BOOL;
        DType scalar = DType.BOOL;
        DType number = DType.BOOL;
        for (int i = 0; i < count; i++) {
            DType dtype = dtypeAt.apply(i);
            if (((Handle) tensors[i]).number) {
                number = Promotion.of(number, dtype);
            } else if (tensors[i].shape().rank() == 0) {
                scalar = Promotion.of(scalar, dtype);
            } else {
                strong = Promotion.of(strong, dtype);
            }
        }
        return Promotion.withWeak(strong, Promotion.withWeak(scalar, number));
    }

    /** Returns the dtype of an argument that must be f64, f32, f16 or bf16. */
    public static DType requireFloating(String operation, Tensor tensor) {
        DType dtype = promoted(operation, tensor);
        if (!dtype.isFloating()) {
            throw new IllegalArgumentException(
                    "%s: needs floating values, not %s; cast them, as with to(DType.F32)".formatted(operation, dtype));
        }
        return dtype;
    }

    public static void requireBool(String operation, Tensor tensor) {
        if (tensor.dtype() != DType.BOOL) {
            throw new IllegalArgumentException(
                    "%s: the condition is %s, not BOOL; make it with a comparison, as with ne(0)"
                            .formatted(operation, tensor.dtype()));
        }
    }

    /** Returns an argument that must hold integers as contiguous i64. */
    public static Handle indices(String operation, Tensor tensor) {
        if (tensor.dtype() == DType.BOOL) {
            throw new IllegalArgumentException(
                    "%s: indices must be integers, not BOOL; PyTorch's x[mask] is x.indexSelect(0, mask.nonzero().flatten()) for a mask of rows, and x.maskedSelect(mask) for one in the shape of x; if they are the classes 0 and 1, cast them with to(DType.I64)"
                            .formatted(operation));
        } else if (!tensor.dtype().isInteger()) {
            throw new IllegalArgumentException("%s: indices must be integers, not %s; cast them with to(DType.I64)"
                    .formatted(operation, tensor.dtype()));
        }
        return Handle.of(tensor).packed(DType.I64);
    }
}
