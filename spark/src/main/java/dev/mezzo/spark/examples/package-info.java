/** A job to read and copy, which {@code scripts/try-spark} runs. */
@NullMarked
package dev.mezzo.spark.examples;

import org.jspecify.annotations.NullMarked;
