/** Joins the parts of a {@code tokenizer.json}, with its added tokens, template and padding. */
@NullMarked
package dev.mezzo.text.internal.pipeline;

import org.jspecify.annotations.NullMarked;
