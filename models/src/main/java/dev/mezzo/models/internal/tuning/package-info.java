/** What a fine-tuning run learns from, and how it knows its own checkpoints. */
package dev.mezzo.models.internal.tuning;
