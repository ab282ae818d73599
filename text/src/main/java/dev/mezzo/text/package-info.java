/** Turns text into token ids and back, as the files of a Hugging Face model's folder describe. */
@NullMarked
package dev.mezzo.text;

import org.jspecify.annotations.NullMarked;
