package dev.mezzo.text.internal.words;

import dev.mezzo.text.internal.search.Finder;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.function.Consumer;

/** SentencePiece's way with spaces: each becomes a visible marker, and a word may get one in front. */
public final class Metaspace implements PreTokenizer {
    /** Which segments get a marker in front. */
    private enum Prepend {
        ALWAYS,
        FIRST,
        NEVER
    }

    private static final Finder SPACES = Finder.literal(" ");

    private final String marker;
    private final Prepend prepend;
    private final PreTokenizer atMarkers;

    public Metaspace(Field step) throws IOException {
        marker = Character.toString(step.get("replacement").character());
        prepend = step.get("add_prefix_space").flagOr(true) ? scheme(step.get("prepend_scheme")) : Prepend.NEVER;
        atMarkers = step.get("split").flagOr(true)
                ? new Split(Finder.literal(marker), Split.Behavior.MERGED_WITH_NEXT)
                : NONE;
    }

    private static Prepend scheme(Field field) throws IOException {
        return switch (field.isPresent() ? field.text() : "always") {
            case "always" -> Prepend.ALWAYS;
            case "first" -> Prepend.FIRST;
            case "never" -> Prepend.NEVER;
            default -> throw field.mismatch("always, first or never");
        };
    }

    @Override
    public void split(Segment segment, Consumer<Segment> words) {
        Segment marked = segment.replace(SPACES, marker);
        boolean wanted = prepend == Prepend.ALWAYS || (prepend == Prepend.FIRST && segment.sourceStart(0) == 0);
        atMarkers.split(wanted && !marked.text().startsWith(marker) ? marked.prepend(marker) : marked, words);
    }

    /** Returns a token with its spaces back. */
    public String restore(String token, boolean isFirst) {
        return token.replace(marker, isFirst && prepend != Prepend.NEVER ? "" : " ");
    }
}
