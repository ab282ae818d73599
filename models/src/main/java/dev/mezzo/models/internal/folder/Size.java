package dev.mezzo.models.internal.folder;

/**
 * A size that a config states.
 *
 * @param source the fields that it comes from, which a refusal names
 */
public record Size(long value, String source) {
    public Size times(Size other) {
        return new Size(value * other.value, source + " times " + other.source);
    }

    public Size times(int factor) {
        return times(new Size(factor, Integer.toString(factor)));
    }
}
