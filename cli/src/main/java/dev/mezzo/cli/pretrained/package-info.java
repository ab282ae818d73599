/** The commands that run and fine-tune models from Hugging Face folders. */
package dev.mezzo.cli.pretrained;
