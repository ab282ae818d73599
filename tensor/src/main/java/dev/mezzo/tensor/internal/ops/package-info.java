/** The catalog of the built-in operations, whose families are the packages below. */
package dev.mezzo.tensor.internal.ops;
