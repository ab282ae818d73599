/** Classifies and normalizes characters as the {@code tokenizers} package does. */
@NullMarked
package dev.mezzo.text.internal.unicode;

import org.jspecify.annotations.NullMarked;
