/** Finds strings, characters and regular expressions in a text, in linear time. */
@NullMarked
package dev.mezzo.text.internal.search;

import org.jspecify.annotations.NullMarked;
