/** Finds the cheapest policy under which a model stays within a tolerance. Start at {@link dev.mezzo.amp.search.PolicySearch}. */
package dev.mezzo.amp.search;
