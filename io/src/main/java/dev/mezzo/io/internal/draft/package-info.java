/** The temporary files and folders through which an output is replaced whole or not at all. */
package dev.mezzo.io.internal.draft;
