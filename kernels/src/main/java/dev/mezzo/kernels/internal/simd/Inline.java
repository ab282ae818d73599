package dev.mezzo.kernels.internal.simd;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Marks a static method whose body the build copies into its callers. A helper that takes or returns a vector needs
 * this: C2 stops inlining after a dozen vector operations, and boxes each vector that crosses a call. The method has no
 * loop, switch or try block, and uses only what its callers may use.
 */
@Target(ElementType.METHOD)
public @interface Inline {}
