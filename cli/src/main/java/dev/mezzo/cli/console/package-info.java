/** What all commands share: their flags, their outputs, and what they show on the terminal. */
package dev.mezzo.cli.console;
