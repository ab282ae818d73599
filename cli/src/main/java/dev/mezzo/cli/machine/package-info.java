/** The machine and the JVM that the command runs on, and the command that describes them: info. */
package dev.mezzo.cli.machine;
