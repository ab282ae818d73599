package dev.mezzo.text.internal.jinja;

import dev.mezzo.text.json.Field;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;

/** The functions that every template has. The last two are those of transformers. */
final class Globals {
    private static final Pattern DATE_FIELD = Pattern.compile("(?s)%(-?)(.)");

    private Globals() {}

    static Map<String, TemplateFunction> at(LocalDateTime now) {
        return Map.of(
                "range", Globals::range,
                "dict", Globals::dict,
                "namespace", Globals::namespace,
                "strftime_now", arguments -> strftime(now, arguments),
                "raise_exception",
                        arguments -> {
                            throw new TemplateException(
                                    ValuePrinter.str(arguments.get(0, "message"), arguments.budget())
                                            .toString(),
                                    true);
                        });
    }

    private static Object range(CallArguments arguments) {
        boolean fromZero = arguments.positional().size() == 1;
        long stop = Values.integer(arguments.get(fromZero ? 0 : 1, "stop"));
        long step = arguments.integer(2, "step", 1);
        if (step == 0) {
            throw new TemplateException("a range has the step 0");
        }
        List<Object> numbers = new ArrayList<>();
        for (long i = fromZero ? 0 : arguments.integer(0, "start", 0); step > 0 ? i < stop : i > stop; i += step) {
            arguments.budget().spend(RenderBudget.STEP);
            numbers.add(i);
        }
        return numbers;
    }

    private static Map<Object, Object> dict(CallArguments arguments) {
        Map<?, ?> first = Values.map(arguments.positional().isEmpty() ? Map.of() : arguments.get(0, "mapping"));
        arguments.budget().spend(Values.cost(first));
        Map<Object, Object> entries = new LinkedHashMap<>(first);
        arguments.named().forEach((name, value) -> entries.put(TracedText.of(name), value));
        return entries;
    }

    private static Object namespace(CallArguments arguments) {
        Map<String, Object> fields = new HashMap<>();
        dict(arguments).forEach((name, value) -> fields.put(Values.text(name).toString(), value));
        return new Values.Namespace(fields);
    }

    private static Object strftime(LocalDateTime now, CallArguments arguments) {
        TracedText format = arguments.text(0, "format");
        arguments.budget().spend(10L * RenderBudget.STEP * format.length());
        return format.respelled(DATE_FIELD.matcher(format.toString()).replaceAll(field -> {
            String pattern = switch (field.group(2)) {
                case "Y" -> "yyyy";
                case "y" -> "yy";
                case "m" -> "MM";
                case "B" -> "MMMM";
                case "b" -> "MMM";
                case "d" -> "dd";
                case "e" -> "ppd";
                case "j" -> "DDD";
                case "A" -> "EEEE";
                case "a" -> "EEE";
                case "H" -> "HH";
                case "I" -> "hh";
                case "M" -> "mm";
                case "S" -> "ss";
                case "p" -> "a";
                case "F" -> "yyyy-MM-dd";
                case "T" -> "HH:mm:ss";
                case "%" -> "%";
                // Python's time has no zone.
                case "Z", "z" -> "";
                default ->
                    throw new TemplateException("the format " + Field.quote(field.group()) + " is not supported");
            };
            String text = DateTimeFormatter.ofPattern(pattern, Locale.US).format(now);
            return field.group(1).isEmpty() ? text : text.replaceFirst("^[0 ]+(?=.)", "");
        }));
    }
}
