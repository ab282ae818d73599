package dev.mezzo.text.internal.jinja;

import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A parsed template, which many threads may render. Its methods throw a {@link TemplateException}. */
public final class JinjaTemplate {
    /** The longest real templates have a tenth as many characters. */
    public static final int MAX_LENGTH = 1 << 18;

    private static final int MAX_VALUE_DEPTH = 64;

    /** What a value adds to the budget besides its characters. */
    private static final int SIZE_OF_A_VALUE = 200;

    private final Statement body;

    public JinjaTemplate(String source) {
        if (source.length() > MAX_LENGTH) {
            throw new TemplateException(
                            "it has %d characters, and the limit is %d".formatted(source.length(), MAX_LENGTH))
                    .at(1);
        }
        body = StatementParser.parse(source);
    }

    /**
     * Copies plain data as a template's value, whose strings have this origin.
     *
     * @throws IllegalArgumentException if it holds anything but strings, numbers, booleans, nulls, collections and maps
     */
    public static Object value(@Nullable Object data, int origin) {
        return value(data, origin, 0);
    }

    private static Object value(@Nullable Object data, int origin, int depth) {
        if (depth > MAX_VALUE_DEPTH) {
            throw new IllegalArgumentException("nests more than " + MAX_VALUE_DEPTH + " deep");
        }
        return switch (data) {
            case null -> Values.NONE;
            case TracedText _, Boolean _, Long _, Double _ -> data;
            case String text -> TracedText.of(text, origin);
            case Integer _, Short _, Byte _ -> ((Number) data).longValue();
            case Float number -> Double.valueOf(number.toString());
            case Collection<?> elements -> {
                List<Object> list = new ArrayList<>();
                elements.forEach(element -> list.add(value(element, origin, depth + 1)));
                yield list;
            }
            case Map<?, ?> entries -> {
                Map<Object, Object> map = new LinkedHashMap<>();
                entries.forEach((key, element) ->
                        map.put(TracedText.of(String.valueOf(key), origin), value(element, origin, depth + 1)));
                yield map;
            }
            default ->
                throw new IllegalArgumentException("holds a " + data.getClass().getTypeName());
        };
    }

    /** Renders it with variables that each come from {@link #value}. */
    public TracedText render(Map<String, Object> values, LocalDateTime now) {
        Variables variables = new Variables(new RenderBudget(size(values)));
        Globals.at(now).forEach(variables::set);
        values.forEach(variables::set);
        return body.capture(variables);
    }

    private static long size(Object value) {
        return switch (value) {
            case TracedText text -> SIZE_OF_A_VALUE + (long) text.length();
            case Collection<?> list ->
                SIZE_OF_A_VALUE + list.stream().mapToLong(JinjaTemplate::size).sum();
            case Map<?, ?> map -> size(map.values());
            default -> SIZE_OF_A_VALUE;
        };
    }
}
