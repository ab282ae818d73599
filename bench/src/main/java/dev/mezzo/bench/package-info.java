/** The benchmark cases, the command that runs them beside other libraries, and its summary. */
package dev.mezzo.bench;
