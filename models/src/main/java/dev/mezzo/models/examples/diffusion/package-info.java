/** A small diffusion model of labelled images, with its training loop and its sampler. */
package dev.mezzo.models.examples.diffusion;
