/** What autocast and the search for a policy share. */
package dev.mezzo.amp.internal;
