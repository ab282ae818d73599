package dev.mezzo.text.internal.search;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Translates an expression from the syntax of Oniguruma, which the {@code tokenizers} package uses, to Java's. The same
 * spelling often means different things in the two, so nothing is passed through: what is not understood is refused.
 *
 * <p>Only single characters may repeat. Java recurses for each round of a repeated group, which overflows the stack on
 * a long word, and such groups are what makes backtracking exponential.
 *
 * <p>joni, the Java port of Oniguruma, is no substitute: it differs in word characters, word boundaries and punctuation.
 */
final class RegexTranslator {
    private static final int MAX_PATHS = 10_000;
    private static final int MAX_COUNT = 256;

    private static final Pattern QUANTIFIER =
            Pattern.compile("([?*+])[?+]?|\\{(?=,?\\d)(\\d{0,9})(,?)(\\d{0,9})}([?+]?)");
    private static final Pattern GROUP = Pattern.compile("\\((?:(\\?(?:[=!>]|<[=!]))|\\?:|\\?<\\w+>|(?![?*]))");
    private static final Pattern CASE_OPTION = Pattern.compile("\\(\\?(-?)i([:)])");
    private static final Pattern ANCHOR = Pattern.compile("[$^]|\\\\[AzZbB]");

    /** The pairs of letters that one character, such as a sharp s or a ligature, equals when case is ignored. */
    private static final Pattern LIGATURE = Pattern.compile("(?i)s[st]|f[fil]");

    /** Java looks behind by code points only if a supplementary character follows in the pattern. */
    private static final String BY_CODE_POINTS = Character.toString(Character.MIN_SUPPLEMENTARY_CODE_POINT) + "{0}";

    /**
     * A translated part.
     *
     * @param paths in how many ways it can match at one place, with an unbounded repetition counted as one
     * @param run the set of characters if the part is an unbounded repetition of it, else null
     */
    private record Part(String java, long paths, @Nullable String run) {
        Part(String java, long paths) {
            this(java, paths, null);
        }
    }

    private final RegexCursor cursor;
    private boolean looksBehind;

    private RegexTranslator(String source) {
        cursor = new RegexCursor(source);
    }

    static Pattern compile(String source) {
        RegexTranslator translator = new RegexTranslator(source);
        String java = translator.alternatives(false, true).java();
        if (!translator.cursor.atEnd()) {
            throw translator.cursor.refusal("it closes a group that is not open");
        }
        return Pattern.compile(
                translator.looksBehind ? "(?:" + java + ")" + BY_CODE_POINTS : java,
                Pattern.UNIX_LINES | Pattern.MULTILINE);
    }

    private Part alternatives(boolean ignoreCase, boolean outermost) {
        StringJoiner java = new StringJoiner("|");
        long paths = 0;
        do {
            Part alternative = sequence(ignoreCase, outermost);
            java.add(alternative.java());
            paths = bounded(paths + alternative.paths());
        } while (cursor.takes("|"));
        return new Part(java.toString(), paths);
    }

    private Part sequence(boolean ignoreCase, boolean outermost) {
        List<Part> terms = new ArrayList<>();
        long paths = 1;
        while (!cursor.atEnd() && !cursor.sees("|") && !cursor.sees(")")) {
            terms.add(term(ignoreCase));
            paths = bounded(paths * terms.getLast().paths());
        }
        String java = terms.stream().map(Part::java).collect(Collectors.joining());
        if (outermost && terms.size() > 1 && terms.getFirst().run() != null) {
            // What failed at the start of a run fails inside it too. Trying again there makes \s+$ quadratic.
            looksBehind = true;
            java = "(?:\\G|(?<!%s))%s".formatted(terms.getFirst().run(), java);
        }
        return new Part(java, paths);
    }

    private Part term(boolean ignoreCase) {
        if (cursor.sees(QUANTIFIER)) {
            throw cursor.refusal("it repeats something other than a character or a class");
        }
        if (ignoreCase && cursor.sees(LIGATURE)) {
            throw cursor.refusal("it ignores case in letters that a ligature also spells");
        }
        Matcher anchor = cursor.take(ANCHOR);
        if (anchor != null) {
            return new Part(anchor(anchor.group()), 1);
        }
        if (cursor.sees("(")) {
            return cursor.nested(() -> group(ignoreCase));
        }
        return repeated(new CharacterSets(cursor, ignoreCase).read());
    }

    private String anchor(String anchor) {
        if (!anchor.equalsIgnoreCase("\\b")) {
            return anchor;
        }
        looksBehind = true;
        String boundary = "(?<=W)(?!W)|(?<!W)(?=W)".replace("W", CharacterSets.WORD);
        return (anchor.equals("\\b") ? "(?=" : "(?!") + boundary + ")";
    }

    private Part group(boolean ignoreCase) {
        Matcher option = cursor.take(CASE_OPTION);
        if (option != null) {
            Part inside = alternatives(option.group(1).isEmpty(), false);
            // An option that stands alone makes a group of all that follows it, later alternatives included.
            return option.group(2).equals(")")
                    ? new Part("(?:" + inside.java() + ")", inside.paths())
                    : close("?:", inside);
        }
        Matcher opening = cursor.take(GROUP);
        if (opening == null) {
            throw cursor.refusal("it has an option or a kind of group other than (?i), (?:), (?>) and lookarounds");
        }
        String kind = Objects.requireNonNullElse(opening.group(1), "?:");
        looksBehind |= kind.startsWith("?<");
        return close(kind, alternatives(ignoreCase, false));
    }

    private Part close(String kind, Part inside) {
        if (!cursor.takes(")")) {
            throw cursor.refusal("it leaves a group open");
        }
        String group = "(" + kind + inside.java() + ")";
        Matcher quantifier = cursor.take(QUANTIFIER);
        if (quantifier == null) {
            return new Part(group, inside.paths());
        }
        if (!quantifier.group().startsWith("?")) {
            throw cursor.refusal("it repeats a group, which can backtrack without end");
        }
        return new Part(group + quantifier.group(), inside.paths() + 1);
    }

    private Part repeated(String set) {
        Matcher quantifier = cursor.take(QUANTIFIER);
        if (quantifier == null) {
            return new Part(set, 1);
        }
        if (quantifier.group(1) == null) {
            return counted(set, quantifier);
        }
        String java = set + quantifier.group();
        return quantifier.group(1).equals("?") ? new Part(java, 2) : new Part(java, 1, set);
    }

    private Part counted(String set, Matcher braces) {
        boolean exact = braces.group(3).isEmpty();
        boolean open = !exact && braces.group(4).isEmpty();
        int min = Integer.parseInt("0" + braces.group(2));
        int max = exact || open ? min : Integer.parseInt(braces.group(4));
        String suffix = braces.group(5);
        if (max > MAX_COUNT) {
            throw cursor.refusal("it counts beyond " + MAX_COUNT);
        }
        // After braces a plus is not possessive, as in Java: it repeats them.
        if (suffix.equals("+") && min == 1 && max >= min) {
            return new Part(set + "+", 1, set);
        }
        if (max < min || suffix.equals("+") || (exact && !suffix.isEmpty())) {
            throw cursor.refusal("it has the quantifier " + braces.group());
        }
        String java = set + "{" + min + "," + (open ? "" : max) + "}" + suffix;
        return new Part(java, max - min + 1, open ? set : null);
    }

    private long bounded(long paths) {
        if (paths > MAX_PATHS) {
            throw cursor.refusal("it can backtrack along more than " + MAX_PATHS + " paths");
        }
        return paths;
    }
}
