/** The command that describes this machine: info. */
package dev.mezzo.cli.machine;
