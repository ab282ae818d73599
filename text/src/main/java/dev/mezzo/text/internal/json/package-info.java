/** Reads JSON files as fields that name themselves when they are refused. */
@NullMarked
package dev.mezzo.text.internal.json;

import org.jspecify.annotations.NullMarked;
