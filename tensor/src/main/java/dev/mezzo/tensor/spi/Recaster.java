package dev.mezzo.tensor.spi;

import dev.mezzo.core.DType;
import org.jspecify.annotations.Nullable;

/** Chooses the dtype that an operation reads an argument as. Asked only about f32, f16 and bf16 tensors. */
public interface Recaster {
    /** This thread's recaster, if any. It has no say over the operations that another operation calls. */
    Mode<@Nullable Recaster> CURRENT = new Mode<>(null);
    /** The dtype to read an argument as, and the nominal dtype that it then counts as. */
    record Recast(DType readAs, DType nominal) {}

    /** {@code losesNumber} tells that autocast lowered the argument to a dtype which cannot hold a number beside it. */
    Recast choose(OperationInfo operation, DType dtype, DType nominal, boolean losesNumber);

    /** Tells whether a matrix product rounds its factors to int8. */
    default boolean multipliesInIntegers(OperationInfo product) {
        return false;
    }
}
