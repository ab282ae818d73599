package dev.mezzo.text.internal.jinja;

import java.math.BigDecimal;
import java.util.List;
import java.util.Map;

/** Writes a value as Python's {@code str} or {@code json.dumps} does. */
final class ValuePrinter {
    private final RenderBudget budget;
    private final TracedText.Builder out;
    private final boolean json;
    private boolean asciiOnly;
    private boolean sortsKeys;
    private Object indent = Values.NONE;
    private TracedText comma = TracedText.of(", ");
    private TracedText colon = TracedText.of(": ");

    private ValuePrinter(RenderBudget budget, boolean json) {
        this.budget = budget;
        this.out = new TracedText.Builder(budget);
        this.json = json;
    }

    static TracedText str(Object value, RenderBudget budget) {
        return switch (value) {
            case TracedText text -> text;
            case Values.Undefined _ -> TracedText.of("");
            default -> new ValuePrinter(budget, false).print(value);
        };
    }

    /** The arguments are those of transformers' {@code tojson}. */
    static TracedText json(Object value, CallArguments arguments) {
        ValuePrinter printer = new ValuePrinter(arguments.budget(), true);
        printer.asciiOnly = arguments.flag(0, "ensure_ascii");
        printer.sortsKeys = arguments.flag(3, "sort_keys");
        if (!(arguments.optional(1, "indent") instanceof Values.None)) {
            printer.indent = Strings.indentation(arguments.get(1, "indent"), printer.budget);
            printer.comma = TracedText.of(",");
        }
        if (arguments.optional(2, "separators") instanceof List<?> separators && separators.size() == 2) {
            printer.comma = Values.text(separators.getFirst());
            printer.colon = Values.text(separators.getLast());
        }
        return printer.print(value);
    }

    private TracedText print(Object value) {
        write(value, 0);
        return out.build();
    }

    private void write(Object value, int depth) {
        budget.enter();
        switch (value) {
            case TracedText text -> quote(text);
            case Long number -> out.add(number.toString());
            case Double number -> out.add(decimal(number));
            case Boolean flag -> out.add(json ? flag.toString() : flag ? "True" : "False");
            case Values.None _ -> out.add(json ? "null" : "None");
            case List<?> list -> container(list, false, depth);
            case Map<?, ?> map -> {
                List<Object> items = Values.items(map);
                if (sortsKeys) {
                    items.sort((a, b) -> Values.compare(a, b, budget));
                }
                container(items, true, depth);
            }
            default -> throw Values.mismatch(value, "a value that can be written");
        }
        budget.leave();
    }

    private void container(List<?> elements, boolean isMap, int depth) {
        out.add(isMap ? "{" : "[");
        for (int i = 0; i < elements.size(); i++) {
            if (i > 0) {
                out.add(comma);
            }
            newLine(depth + 1);
            Object element = elements.get(i);
            if (isMap && element instanceof List<?> item) {
                Object key = item.getFirst();
                write(json && !(key instanceof TracedText) ? new ValuePrinter(budget, true).print(key) : key, depth);
                out.add(colon);
                element = item.getLast();
            }
            write(element, depth + 1);
        }
        if (!elements.isEmpty()) {
            newLine(depth);
        }
        out.add(isMap ? "}" : "]");
    }

    private void newLine(int depth) {
        if (indent instanceof TracedText unit) {
            out.add("\n");
            for (int i = 0; i < depth; i++) {
                out.add(unit);
            }
        }
    }

    private void quote(TracedText text) {
        String value = text.toString();
        String quote = json || (value.contains("'") && !value.contains("\"")) ? "\"" : "'";
        out.add(quote);
        for (int i = 0; i < value.length(); ) {
            int c = json ? value.charAt(i) : value.codePointAt(i);
            out.add(c == '\\' || c == quote.charAt(0) ? "\\" + (char) c : escape(c), text.origin(i));
            i += Character.charCount(c);
        }
        out.add(quote);
    }

    private String escape(int c) {
        int named = (json ? "\n\r\t\b\f" : "\n\r\t").indexOf(c);
        if (named >= 0) {
            return "\\" + "nrtbf".charAt(named);
        }
        if (json ? c >= ' ' && (!asciiOnly || c < 0x7F) : isPrintable(c)) {
            return Character.toString(c);
        }
        return !json && c < 0x100
                ? "\\x%02x".formatted(c)
                : c < 0x10000 ? "\\u%04x".formatted(c) : "\\U%08x".formatted(c);
    }

    private static boolean isPrintable(int c) {
        return switch (Character.getType(c)) {
            case Character.CONTROL,
                    Character.FORMAT,
                    Character.SURROGATE,
                    Character.PRIVATE_USE,
                    Character.UNASSIGNED -> false;
            default -> c == ' ' || !Character.isSpaceChar(c);
        };
    }

    private String decimal(double number) {
        if (!Double.isFinite(number)) {
            return json ? Double.toString(number) : Double.isNaN(number) ? "nan" : number > 0 ? "inf" : "-inf";
        }
        BigDecimal digits = BigDecimal.valueOf(number).stripTrailingZeros();
        int exponent = digits.precision() - digits.scale() - 1;
        if (exponent >= -4 && exponent < 16) {
            return number == 0 ? Double.toString(number) : digits.toPlainString() + (digits.scale() > 0 ? "" : ".0");
        }
        return digits.scaleByPowerOfTen(-exponent).toPlainString()
                + (exponent < 0 ? "e-" : "e+")
                + (Math.abs(exponent) < 10 ? "0" : "")
                + Math.abs(exponent);
    }
}
