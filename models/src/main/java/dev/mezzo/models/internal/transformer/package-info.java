/** The one transformer that every family of models runs, and the layers that it is made of. */
package dev.mezzo.models.internal.transformer;
