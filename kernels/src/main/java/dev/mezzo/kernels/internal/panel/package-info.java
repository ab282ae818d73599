/** Products with weights that lie in the order in which their kernel reads, and products in integers. */
package dev.mezzo.kernels.internal.panel;
