/** Reads texts and tables as people and spreadsheets save them. */
package dev.mezzo.cli.input;
