package dev.mezzo.text.internal.words;

import dev.mezzo.text.internal.search.Finder;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.function.Consumer;

/** Cuts a segment at delimiters, which are the matches of a finder or, if inverted, what lies between them. */
record Split(Finder finder, Behavior behavior, boolean inverted) implements PreTokenizer {
    /** What becomes of a delimiter. */
    enum Behavior {
        REMOVED,
        ISOLATED,
        MERGED_WITH_PREVIOUS,
        MERGED_WITH_NEXT,
        CONTIGUOUS;

        static Behavior read(Field field) throws IOException {
            return switch (field.text()) {
                case "Removed" -> REMOVED;
                case "Isolated" -> ISOLATED;
                case "MergedWithPrevious" -> MERGED_WITH_PREVIOUS;
                case "MergedWithNext" -> MERGED_WITH_NEXT;
                case "Contiguous" -> CONTIGUOUS;
                default -> throw field.mismatch("Removed, Isolated, MergedWithPrevious, MergedWithNext or Contiguous");
            };
        }

        /** Whether two neighbouring stretches are in one word. */
        boolean joins(boolean leftIsDelimiter, boolean rightIsDelimiter) {
            return switch (this) {
                case REMOVED, ISOLATED -> false;
                case MERGED_WITH_PREVIOUS -> !leftIsDelimiter && rightIsDelimiter;
                case MERGED_WITH_NEXT -> leftIsDelimiter && !rightIsDelimiter;
                case CONTIGUOUS -> leftIsDelimiter == rightIsDelimiter;
            };
        }
    }

    Split(Finder finder, Behavior behavior) {
        this(finder, behavior, false);
    }

    @Override
    public void split(Segment segment, Consumer<Segment> words) {
        Cutter cutter = new Cutter(segment, words);
        finder.find(segment.text(), cutter);
        cutter.passUnmatched(segment.text().length());
        cutter.endWord();
    }

    private final class Cutter implements Finder.Matches {
        private final Segment segment;
        private final Consumer<Segment> words;
        private int wordStart;
        private int position;
        private boolean afterDelimiter;

        Cutter(Segment segment, Consumer<Segment> words) {
            this.segment = segment;
            this.words = words;
        }

        @Override
        public void add(int start, int end) {
            passUnmatched(start);
            pass(end, !inverted);
        }

        void passUnmatched(int end) {
            if (position < end) {
                pass(end, inverted);
            }
        }

        private void pass(int end, boolean isDelimiter) {
            if (!behavior.joins(afterDelimiter, isDelimiter)) {
                endWord();
            }
            position = end;
            afterDelimiter = isDelimiter;
        }

        void endWord() {
            if (wordStart < position && !(afterDelimiter && behavior == Behavior.REMOVED)) {
                words.accept(segment.slice(wordStart, position));
            }
            wordStart = position;
        }
    }
}
