package dev.mezzo.text.internal.jinja;

import dev.mezzo.text.internal.unicode.Characters;
import dev.mezzo.text.json.Field;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Python's operations on strings, which keep each char's origin. */
final class Strings {
    private static final Pattern LINE_BREAK = Pattern.compile("\\R|[\\x1c-\\x1e]");
    private static final Pattern PERCENT_FIELD = Pattern.compile("(?s)%.?");
    private static final Pattern BRACE_FIELD = Pattern.compile("\\{\\{|}}|\\{[^{}]*+}");

    private Strings() {}

    static boolean isSpace(int c) {
        return Characters.isWhitespace(c) || (c >= 0x1C && c <= 0x1F);
    }

    static List<Object> characters(TracedText text) {
        List<Object> characters = new ArrayList<>();
        for (int start = 0, end; start < text.length(); start = end) {
            end = text.toString().offsetByCodePoints(start, 1);
            characters.add(text.slice(start, end));
        }
        return characters;
    }

    /** @param unwanted a string of characters, or none for whitespace */
    static TracedText strip(TracedText text, Object unwanted, boolean left, boolean right, RenderBudget budget) {
        String value = text.toString();
        IntPredicate strips = Strings::isSpace;
        if (!(unwanted instanceof Values.None)) {
            String characters = Values.text(unwanted).toString();
            budget.spendOnSearch(value, characters);
            strips = c -> characters.indexOf(c) >= 0;
        }
        int start = 0;
        int end = value.length();
        while (left && start < end && strips.test(value.codePointAt(start))) {
            start += Character.charCount(value.codePointAt(start));
        }
        while (right && start < end && strips.test(value.codePointBefore(end))) {
            end -= Character.charCount(value.codePointBefore(end));
        }
        return text.slice(start, end);
    }

    /** Cuts at most {@code limit} times, unless that is negative. A separator of none stands for runs of whitespace. */
    static List<Object> split(TracedText text, Object separator, long limit, RenderBudget budget) {
        if (separator instanceof Values.None) {
            return words(text, limit, budget);
        }
        String value = text.toString();
        String wanted = Values.text(separator).toString();
        if (wanted.isEmpty()) {
            throw new TemplateException("a separator is empty");
        }
        budget.spendOnSearch(value, wanted);
        List<Object> parts = new ArrayList<>();
        int start = 0;
        for (int at = value.indexOf(wanted); at >= 0 && parts.size() != limit; at = value.indexOf(wanted, start)) {
            budget.spend(RenderBudget.STEP);
            parts.add(text.slice(start, at));
            start = at + wanted.length();
        }
        parts.add(text.slice(start, value.length()));
        return parts;
    }

    private static List<Object> words(TracedText text, long limit, RenderBudget budget) {
        String value = text.toString();
        List<Object> words = new ArrayList<>();
        for (int start = 0, end; start < value.length(); start = end + 1) {
            end = start;
            if (!isSpace(value.charAt(start))) {
                while (end < value.length() && (words.size() == limit || !isSpace(value.charAt(end)))) {
                    end++;
                }
                budget.spend(RenderBudget.STEP);
                words.add(text.slice(start, end));
            }
        }
        return words;
    }

    static TracedText reversed(Object text, RenderBudget budget) {
        return (TracedText) Values.slice(Values.text(text), Values.NONE, Values.NONE, -1L, budget);
    }

    static List<Object> lines(TracedText text, boolean keepsBreaks, RenderBudget budget) {
        List<Object> lines = new ArrayList<>();
        int start = 0;
        for (Matcher end = LINE_BREAK.matcher(text.toString()); end.find(); start = end.end()) {
            budget.spend(RenderBudget.STEP);
            lines.add(text.slice(start, keepsBreaks ? end.end() : end.start()));
        }
        if (start < text.length()) {
            lines.add(text.slice(start, text.length()));
        }
        return lines;
    }

    static TracedText join(TracedText separator, List<?> parts, RenderBudget budget) {
        TracedText.Builder joined = new TracedText.Builder(budget);
        for (int i = 0; i < parts.size(); i++) {
            (i == 0 ? joined : joined.add(separator)).add(ValuePrinter.str(parts.get(i), budget));
        }
        return joined.build();
    }

    static TracedText replace(TracedText text, CallArguments arguments) {
        List<Object> parts =
                split(text, arguments.text(0, "old"), arguments.integer(2, "count", -1), arguments.budget());
        return join(arguments.text(1, "new"), parts, arguments.budget());
    }

    static TracedText upper(TracedText text) {
        return text.respelled(text.toString().toUpperCase(Locale.ROOT));
    }

    static TracedText lower(TracedText text) {
        return text.respelled(text.toString().toLowerCase(Locale.ROOT));
    }

    /** Makes a capital of the first character and of each that follows a boundary, and small letters of the rest. */
    static TracedText capitalize(TracedText text, IntPredicate boundary) {
        StringBuilder result = new StringBuilder();
        boolean starts = true;
        for (int c : text.toString().codePoints().toArray()) {
            result.appendCodePoint(starts ? Character.toTitleCase(c) : Character.toLowerCase(c));
            starts = boundary.test(c);
        }
        return text.respelled(result.toString());
    }

    static TracedText indent(TracedText text, CallArguments arguments) {
        RenderBudget budget = arguments.budget();
        TracedText indent = indentation(arguments.get(0, "width", 4L), budget);
        List<Object> lines =
                lines(new TracedText.Builder(budget).add(text).add("\n").build(), false, budget);
        TracedText.Builder result = new TracedText.Builder(budget);
        for (int i = 0; i < lines.size(); i++) {
            TracedText line = (TracedText) lines.get(i);
            result.add(i == 0 ? "" : "\n");
            if (i == 0 ? arguments.flag(1, "first") : line.length() > 0 || arguments.flag(2, "blank")) {
                result.add(indent);
            }
            result.add(line);
        }
        return result.build();
    }

    /** @param width a string, or a number of spaces */
    static TracedText indentation(Object width, RenderBudget budget) {
        return width instanceof TracedText text
                ? text
                : (TracedText) Operators.apply("*", TracedText.of(" "), Values.integer(width), budget);
    }

    static TracedText percentFormat(TracedText format, List<?> values, RenderBudget budget) {
        Iterator<?> next = values.iterator();
        return fill(format, PERCENT_FIELD, budget, field -> switch (field) {
            case "%%" -> TracedText.of("%");
            case "%s" -> take(next);
            case "%d" -> (long) Values.number(take(next));
            default -> throw unsupported(field);
        });
    }

    static TracedText braceFormat(TracedText format, CallArguments arguments) {
        Iterator<?> next = arguments.positional().iterator();
        return fill(format, BRACE_FIELD, arguments.budget(), field -> {
            String name = field.substring(1, field.length() - 1);
            if (name.isEmpty()) {
                return field.equals("{}") ? take(next) : TracedText.of(field.substring(1));
            }
            if (!name.matches("\\w+")) {
                throw unsupported(field);
            }
            return arguments.get(name.matches("\\d{1,9}") ? Integer.parseInt(name) : Integer.MAX_VALUE, name);
        });
    }

    private static TracedText fill(
            TracedText format, Pattern fields, RenderBudget budget, Function<String, Object> valueOfField) {
        TracedText.Builder result = new TracedText.Builder(budget);
        int start = 0;
        for (Matcher field = fields.matcher(format.toString()); field.find(); start = field.end()) {
            budget.spend(RenderBudget.STEP);
            result.add(format.slice(start, field.start()))
                    .add(ValuePrinter.str(valueOfField.apply(field.group()), budget));
        }
        return result.add(format.slice(start, format.length())).build();
    }

    private static Object take(Iterator<?> values) {
        if (!values.hasNext()) {
            throw new TemplateException("a format has more fields than values");
        }
        return values.next();
    }

    private static TemplateException unsupported(String field) {
        return new TemplateException("the format " + Field.quote(field) + " is not supported");
    }
}
