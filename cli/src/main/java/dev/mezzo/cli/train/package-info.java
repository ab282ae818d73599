/** The commands that train and run the example models: train, generate, compare, classify and diffuse. */
package dev.mezzo.cli.train;
