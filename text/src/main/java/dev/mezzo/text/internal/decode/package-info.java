/** Turns tokens back into text, one token at a time. */
@NullMarked
package dev.mezzo.text.internal.decode;

import org.jspecify.annotations.NullMarked;
