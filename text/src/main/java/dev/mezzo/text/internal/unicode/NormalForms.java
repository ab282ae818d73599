package dev.mezzo.text.internal.unicode;

import java.text.Normalizer;
import java.text.Normalizer.Form;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;

/** Unicode's normal forms, as of the version that the {@code tokenizers} package has, and in about linear time. */
public final class NormalForms {
    /** The JDK orders a run of marks by insertion, so longer runs are sorted before it sees them. */
    private static final int MAX_UNSORTED_MARKS = 64;

    private NormalForms() {}

    public static String normalize(String text, Form form) {
        StringBuilder result = new StringBuilder();
        int start = 0;
        int marks = 0;
        boolean needsSorting = false;
        for (int i = 0; i < text.length(); ) {
            int c = text.codePointAt(i);
            int next = i + Character.charCount(c);
            marks = mayBeReordered(c) ? marks + 1 : 0;
            needsSorting |= marks > MAX_UNSORTED_MARKS;
            // The JDK must not see characters that are too new for the package. ASCII passes, so that runs are long.
            if (c >= 0x80 && !Characters.isNormalizable(c)) {
                if (start < i) {
                    result.append(normalize(text.substring(start, i), form, needsSorting));
                }
                result.appendCodePoint(c);
                start = next;
                needsSorting = false;
            }
            i = next;
        }
        String rest = normalize(text.substring(start), form, needsSorting);
        return start == 0 ? rest : result.append(rest).toString();
    }

    /**
     * Returns, for each code point of a text's normal form, by how many code points it lengthens the text. The package
     * counts 1 for each but the first of a decomposition, and -1 for each that is composed with another.
     */
    public static int[] changes(String text, String normal, Form form) {
        Form decomposed = form == Form.NFC || form == Form.NFD ? Form.NFD : Form.NFKD;
        // Only marks change places, and equal ones keep their order.
        Map<Integer, Queue<Integer>> pending = new HashMap<>();
        text.codePoints().forEachOrdered(c -> {
            int[] parts = parts(c, decomposed);
            for (int i = 0; i < parts.length; i++) {
                queueOf(parts[i], pending).add(i == 0 ? 0 : 1);
            }
        });
        int[] changes = normal.codePoints().toArray();
        for (int i = 0; i < changes.length; i++) {
            int change = 1;
            for (int part : parts(changes[i], Form.NFD)) {
                Integer own = queueOf(part, pending).poll();
                change += own == null ? -1 : own - 1;
            }
            changes[i] = change;
        }
        return changes;
    }

    private static int[] parts(int c, Form decomposed) {
        return c < 0x80 || !Characters.isNormalizable(c)
                ? new int[] {c}
                : Normalizer.normalize(Character.toString(c), decomposed)
                        .codePoints()
                        .toArray();
    }

    private static Queue<Integer> queueOf(int c, Map<Integer, Queue<Integer>> queues) {
        return queues.computeIfAbsent(Characters.isMark(c) ? c : 0, _ -> new ArrayDeque<>());
    }

    private static String normalize(String text, Form form, boolean needsSorting) {
        Form decomposed = form == Form.NFC || form == Form.NFD ? Form.NFD : Form.NFKD;
        return Normalizer.normalize(needsSorting ? CanonicalOrder.decompose(text, decomposed) : text, form);
    }

    /** The two halfwidth sound marks are letters that decompose to marks. */
    private static boolean mayBeReordered(int c) {
        return Characters.isMark(c) || c == 0xFF9E || c == 0xFF9F;
    }
}
