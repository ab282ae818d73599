package dev.mezzo.tensor.internal.intercept;

import dev.mezzo.core.DType;

/** Chooses the dtype that an operation reads an argument as. Asked only about f32, f16 and bf16 tensors. */
public interface Recaster {
    /** The dtype to read an argument as, and the nominal dtype that it then counts as. */
    record Recast(DType readAs, DType nominal) {}

    /** {@code losesNumber} tells that autocast lowered the argument to a dtype which cannot hold a number beside it. */
    Recast choose(String operation, String layer, DType dtype, DType nominal, boolean losesNumber);
}
