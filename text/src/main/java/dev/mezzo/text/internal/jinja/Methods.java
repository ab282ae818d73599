package dev.mezzo.text.internal.jinja;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The methods of strings and mappings. As in transformers' sandbox, none changes its value. */
final class Methods {
    private Methods() {}

    static @Nullable TemplateFunction find(Object owner, String name) {
        TemplateFunction method = switch (owner) {
            case TracedText text -> ofText(text, name);
            case Map<?, ?> map -> ofMap(map, name);
            default -> null;
        };
        return method == null
                ? null
                : arguments -> {
                    arguments.budget().spend(Values.cost(owner));
                    return method.call(arguments);
                };
    }

    private static @Nullable TemplateFunction ofMap(Map<?, ?> map, String name) {
        return switch (name) {
            case "items" -> _ -> Values.items(map);
            case "keys" -> _ -> new ArrayList<>(map.keySet());
            case "values" -> _ -> new ArrayList<>(map.values());
            case "get" ->
                arguments -> {
                    Object found = map.get(Values.key(arguments.get(0, "key")));
                    return found == null ? arguments.optional(1, "default") : found;
                };
            default -> null;
        };
    }

    private static @Nullable TemplateFunction ofText(TracedText text, String name) {
        String value = text.toString();
        return switch (name) {
            case "strip", "lstrip", "rstrip" ->
                a -> Strings.strip(
                        text, a.optional(0, "chars"), !name.equals("rstrip"), !name.equals("lstrip"), a.budget());
            case "split" -> a -> Strings.split(text, a.optional(0, "sep"), a.integer(1, "maxsplit", -1), a.budget());
            case "rsplit" -> a -> splitFromRight(text, a);
            case "splitlines" -> a -> Strings.lines(text, a.flag(0, "keepends"), a.budget());
            case "startswith" -> a -> anyAffix(a, value::startsWith);
            case "endswith" -> a -> anyAffix(a, value::endsWith);
            case "removeprefix" ->
                a -> anyAffix(a, value::startsWith)
                        ? text.slice(a.text(0, "prefix").length(), text.length())
                        : text;
            case "removesuffix" ->
                a -> anyAffix(a, value::endsWith)
                        ? text.slice(0, text.length() - a.text(0, "suffix").length())
                        : text;
            case "upper" -> _ -> Strings.upper(text);
            case "lower" -> _ -> Strings.lower(text);
            case "title" -> _ -> Strings.capitalize(text, c -> !Character.isLowerCase(c) && !Character.isUpperCase(c));
            case "capitalize" -> _ -> Strings.capitalize(text, _ -> false);
            case "replace" -> a -> Strings.replace(text, a);
            case "join" -> a -> Strings.join(text, Values.elements(a.get(0, "iterable"), a.budget()), a.budget());
            case "format" -> a -> Strings.braceFormat(text, a);
            case "count" ->
                a -> Strings.split(text, a.text(0, "sub"), -1, a.budget()).size() - 1L;
            case "find", "rfind" -> a -> indexOf(text, name.equals("rfind"), a);
            case "isdigit" -> _ -> !value.isEmpty() && value.codePoints().allMatch(Character::isDigit);
            case "isspace" -> _ -> !value.isEmpty() && value.codePoints().allMatch(Strings::isSpace);
            default -> null;
        };
    }

    private static boolean anyAffix(CallArguments arguments, Predicate<String> matches) {
        Object affixes = arguments.get(0, "affix");
        for (Object affix : affixes instanceof List<?> list ? list : List.of(affixes)) {
            arguments.budget().spend(1 + Values.cost(affix));
            if (matches.test(Values.text(affix).toString())) {
                return true;
            }
        }
        return false;
    }

    private static long indexOf(TracedText text, boolean last, CallArguments arguments) {
        RenderBudget budget = arguments.budget();
        Object start = arguments.optional(1, "start");
        String wanted = arguments.text(0, "sub").toString();
        String searched = Values.slice(text, start, arguments.optional(2, "end"), Values.NONE, budget)
                .toString();
        budget.spendOnSearch(searched, wanted);
        int at = last ? searched.lastIndexOf(wanted) : searched.indexOf(wanted);
        long skipped =
                start instanceof Values.None ? 0 : Values.length(Values.slice(text, 0L, start, Values.NONE, budget));
        return at < 0 ? -1 : skipped + searched.codePointCount(0, at);
    }

    private static List<TracedText> splitFromRight(TracedText text, CallArguments arguments) {
        RenderBudget budget = arguments.budget();
        Object separator = arguments.optional(0, "sep");
        List<Object> parts = Strings.split(
                Strings.reversed(text, budget),
                separator instanceof Values.None ? separator : Strings.reversed(separator, budget),
                arguments.integer(1, "maxsplit", -1),
                budget);
        return parts.reversed().stream()
                .map(part -> Strings.reversed(part, budget))
                .toList();
    }
}
