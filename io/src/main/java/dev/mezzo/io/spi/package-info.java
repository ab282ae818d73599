/** What the readers of model folders share. */
package dev.mezzo.io.spi;
