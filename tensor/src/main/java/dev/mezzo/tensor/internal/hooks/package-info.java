/** What the modules {@code nn} and {@code amp} may do beyond the public API. */
package dev.mezzo.tensor.internal.hooks;
