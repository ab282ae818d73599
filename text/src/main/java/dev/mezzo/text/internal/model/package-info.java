/** Turns a word into ids: the vocabulary, WordPiece and byte-pair encoding. */
@NullMarked
package dev.mezzo.text.internal.model;

import org.jspecify.annotations.NullMarked;
