/** A small convolutional classifier of images, with its training loop and a reader of IDX files. */
package dev.mezzo.models.examples.cnn;
