/** The one path of every operation: choose the arguments' dtypes, run forward, record the gradient. */
package dev.mezzo.tensor.internal.dispatch;
