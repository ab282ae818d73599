/** The benchmark cases in OpenBLAS and ND4J. */
@NullMarked
package dev.mezzo.peers;

import org.jspecify.annotations.NullMarked;
