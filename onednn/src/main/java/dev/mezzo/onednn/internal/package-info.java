/** The calls into oneDNN, and the cache of the products that it has compiled. */
package dev.mezzo.onednn.internal;
