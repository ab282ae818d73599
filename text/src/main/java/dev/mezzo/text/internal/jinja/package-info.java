/** Renders the part of Jinja that chat templates use, with bounded work and without access to any Java object. */
@NullMarked
package dev.mezzo.text.internal.jinja;

import org.jspecify.annotations.NullMarked;
