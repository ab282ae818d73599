/** The thread pool, and the scratch memory of each thread. */
package dev.mezzo.kernels.internal.parallel;
