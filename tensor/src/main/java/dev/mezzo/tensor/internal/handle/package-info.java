/** What a tensor is made of: its handle, the memory scope that owns it, and the state of its thread. */
package dev.mezzo.tensor.internal.handle;
