/** The entry point of the {@code mezzo} command, which finds the subcommand and reports its failure. */
package dev.mezzo.cli;
