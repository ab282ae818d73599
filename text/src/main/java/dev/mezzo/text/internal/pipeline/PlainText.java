package dev.mezzo.text.internal.pipeline;

/** Says where a text only spells an added token, and does not mean it. */
@FunctionalInterface
public interface PlainText {
    PlainText NOWHERE = (_, _, _) -> false;

    /** Whether this token is ordinary text at this range of the input. */
    boolean covers(int id, int start, int end);
}
