/** The bookkeeping behind layers and optimizers. */
package dev.mezzo.nn.internal;
