/** A character-level GPT, with its training loop and its sampler. */
package dev.mezzo.models.examples.gpt;
