/** Turns texts into batches of ids, and the vectors of their tokens into one for each text. */
package dev.mezzo.models.internal.texts;
