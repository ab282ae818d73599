/** What {@code nn}, {@code amp} and {@code io} need of tensors beyond the public API. It is exported to them alone. */
package dev.mezzo.tensor.spi;
