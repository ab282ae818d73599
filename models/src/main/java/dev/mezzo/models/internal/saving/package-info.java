/** Writes a model, or a narrowed copy of a folder, so that transformers and sentence-transformers load it. */
package dev.mezzo.models.internal.saving;
