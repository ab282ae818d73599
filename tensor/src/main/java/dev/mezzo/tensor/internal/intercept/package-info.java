/** The two interfaces through which autocast and the trace take part in every operation. */
package dev.mezzo.tensor.internal.intercept;
