package dev.mezzo.kernels.internal.simd;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Marks a static method that the build copies for each constant of its first parameter, an enum of the kernels. C2
 * then compiles each copy that is used, without the comparisons on that parameter.
 */
@Target(ElementType.METHOD)
public @interface PerConstant {}
