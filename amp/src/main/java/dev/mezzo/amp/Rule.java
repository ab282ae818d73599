package dev.mezzo.amp;

/** What autocast does to an operation's f32, f16 and bf16 arguments. It never touches other dtypes. */
public enum Rule {
    /** Reads them as the scope's low dtype. Sums are still kept in f32. */
    ALWAYS,
    /** Reads them as they are, so the result is low unless an argument is wider. Beside a number that the low dtype would lose, such as -1e9 or 1e-9 in f16, it acts as {@link #NEVER}. */
    FOLLOW,
    /** Reads each as its nominal dtype: exactly what the operation would see without autocast. */
    NEVER,
    /** Reads them as f32, as if the program had cast them, so the result is nominally f32 too. */
    FP32
}
