/** The vector width, raw loads and stores, and the marks that the build's inliner reads. */
package dev.mezzo.kernels.internal.simd;
