/** What an executor keeps between tasks, and what travels between it and the driver. */
@NullMarked
package dev.mezzo.spark.internal;

import org.jspecify.annotations.NullMarked;
