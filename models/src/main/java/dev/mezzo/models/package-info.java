/** Runs and fine-tunes pretrained models from Hugging Face folders. Start with {@link dev.mezzo.models.Embedder}, {@link
 * dev.mezzo.models.Classifier} or {@link dev.mezzo.models.Decoder}. */
package dev.mezzo.models;
