/** Turns text into token ids and back, as a Hugging Face {@code tokenizer.json} describes. */
@NullMarked
package dev.mezzo.text;

import org.jspecify.annotations.NullMarked;
