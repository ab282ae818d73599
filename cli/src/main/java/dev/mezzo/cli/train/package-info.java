/** The commands that train and run the example models: train, generate, compare and classify. */
package dev.mezzo.cli.train;
