/** Works out what a folder's files say about its tokenizer, as transformers' {@code AutoTokenizer} does. */
@NullMarked
package dev.mezzo.text.internal.config;

import org.jspecify.annotations.NullMarked;
