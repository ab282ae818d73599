/** Reads and writes the files of a Hugging Face model's folder. */
package dev.mezzo.models.internal.folder;
