/** The commands for tensor files: convert and inspect. */
package dev.mezzo.cli.files;
