/** diffusers' UNets: their config, their blocks under diffusers' names, and their folders. */
package dev.mezzo.models.internal.unet;
