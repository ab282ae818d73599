/** Turns a text into the words that a model encodes: normalizers and pre-tokenizers. */
@NullMarked
package dev.mezzo.text.internal.words;

import org.jspecify.annotations.NullMarked;
