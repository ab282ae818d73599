/** Reads JSON files as fields that name themselves when they are refused. */
@NullMarked
package dev.mezzo.text.json;

import org.jspecify.annotations.NullMarked;
