/** What all commands share: checks on flags, progress bars, and the spelling of names. */
package dev.mezzo.cli.console;
