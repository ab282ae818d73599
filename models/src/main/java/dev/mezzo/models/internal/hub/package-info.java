/** Hugging Face's cache on this machine, and the only code in Mezzo that opens a connection, to fill it. */
@NullMarked
package dev.mezzo.models.internal.hub;

import org.jspecify.annotations.NullMarked;
