/** Rewrites a model's folder with narrower weights. */
package dev.mezzo.models.internal.convert;
