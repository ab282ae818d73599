package dev.mezzo.text.internal.jinja;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A template's string. Each char knows its origin, so that what a user wrote can be told from what the template did. */
public final class TracedText implements Comparable<TracedText> {
    /** The origin of the template's own text. The caller numbers the others. */
    public static final int TEMPLATE = 0;

    private final String value;

    /** Null if all are the template's. */
    private final int @Nullable [] origins;

    private TracedText(String value, int @Nullable [] origins) {
        this.value = value;
        this.origins = origins;
    }

    public static TracedText of(String value) {
        return new TracedText(value, null);
    }

    public static TracedText of(String value, int origin) {
        int[] origins = new int[value.length()];
        Arrays.fill(origins, origin);
        return new TracedText(value, origins);
    }

    public int origin(int index) {
        return origins == null ? TEMPLATE : origins[index];
    }

    int length() {
        return value.length();
    }

    TracedText slice(int start, int end) {
        return new TracedText(
                value.substring(start, end), origins == null ? null : Arrays.copyOfRange(origins, start, end));
    }

    /** For a change of case. If the length changes too, all of it gets the origin of any char that was not the template's. */
    TracedText respelled(String changed) {
        return origins == null || changed.length() == length()
                ? new TracedText(changed, origins)
                : of(
                        changed,
                        Arrays.stream(origins)
                                .filter(o -> o != TEMPLATE)
                                .findFirst()
                                .orElse(TEMPLATE));
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof TracedText text && value.equals(text.value);
    }

    /** An order keeps a map fast when the hashes of its keys collide. */
    @Override
    public int compareTo(TracedText other) {
        return value.compareTo(other.value);
    }

    @Override
    public int hashCode() {
        return value.hashCode();
    }

    @Override
    public String toString() {
        return value;
    }

    static final class Builder {
        private final RenderBudget budget;
        private final StringBuilder chars = new StringBuilder();

        /** Chars beyond its end are the template's. */
        private int[] origins = {};

        Builder(RenderBudget budget) {
            this.budget = budget;
        }

        Builder add(String own) {
            budget.spend(own.length() + 1L);
            budget.requireLength((long) chars.length() + own.length());
            chars.append(own);
            return this;
        }

        Builder add(String text, int origin) {
            add(text);
            if (origin != TEMPLATE) {
                Arrays.fill(allOrigins(), chars.length() - text.length(), chars.length(), origin);
            }
            return this;
        }

        Builder add(TracedText text) {
            add(text.value);
            if (text.origins != null) {
                System.arraycopy(text.origins, 0, allOrigins(), chars.length() - text.length(), text.length());
            }
            return this;
        }

        private int[] allOrigins() {
            if (origins.length < chars.length()) {
                origins = Arrays.copyOf(origins, Math.max(chars.length(), 2 * origins.length));
            }
            return origins;
        }

        TracedText build() {
            return new TracedText(
                    chars.toString(), origins.length == 0 ? null : Arrays.copyOf(origins, chars.length()));
        }
    }
}
