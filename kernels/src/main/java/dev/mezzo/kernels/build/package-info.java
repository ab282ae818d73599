/** The build step that rewrites the kernels' class files for C2. It is not part of the jar. */
package dev.mezzo.kernels.build;
