package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.spi.OperationInfo;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.LongFunction;
import java.util.function.ToLongFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A policy's text form. Names are escaped as in a URL, so that any of them is one word. */
final class PolicyText {
    private static final String HEADING = "mezzo-policy";
    private static final String VERSION = "1";
    private static final String OWN = OperationInfo.OWN;
    private static final String WIDE = "wide";
    private static final String ALL = "all";
    private static final int MAX_LINES = 5000;
    private static final List<Map.Entry<String, Policy>> PRESETS = List.of(
            Map.entry("standard", Policy.standard()),
            Map.entry("pytorch-cpu", Policy.pytorchCpu()),
            Map.entry("pytorch-cuda", Policy.pytorchCuda()),
            Map.entry("tvm-relax", Policy.tvmRelax()));

    private PolicyText() {}

    static String write(PolicyContent policy) {
        Map.Entry<String, Policy> preset = PRESETS.stream()
                .filter(each -> each.getValue().content.otherwise() == policy.otherwise())
                .min(Comparator.comparingLong(
                        each -> differences(policy, each.getValue().content).count()))
                .orElseThrow();
        List<String> lines = new ArrayList<>(List.of(HEADING + " " + VERSION, "preset " + preset.getKey()));
        policy.precision().ifPresent(dtype -> lines.add("precision " + TraceTable.name(dtype)));
        differences(policy, preset.getValue().content)
                .forEach(key -> lines.add("rule %s %s".formatted(operation(key), policy.rule(key))));
        new TreeMap<>(policy.rulesByLayer())
                .forEach((key, rules) -> rules.lines()
                        .forEach(line -> lines.add("rule %s %s in %s"
                                .formatted(
                                        operation(key),
                                        line.value(),
                                        escaped(line.path().text())))));
        policy.excepted().stream()
                .map(path -> "except " + escaped(path.text()))
                .sorted()
                .forEach(lines::add);
        policy.weights()
                .lines()
                .forEach(line -> lines.add("weights %s in %s"
                        .formatted(
                                line.value().map(PolicyText::format).orElse(WIDE),
                                escaped(line.path().text()))));
        if (policy.calibrated()) {
            lines.add("calibrated");
        }
        return String.join("\n", lines) + "\n";
    }

    private static Stream<String> differences(PolicyContent policy, PolicyContent preset) {
        return Stream.concat(policy.rules().keySet().stream(), preset.rules().keySet().stream())
                .filter(key -> policy.rule(key) != preset.rule(key))
                .distinct()
                .sorted();
    }

    private static String operation(String key) {
        return key.startsWith(OWN) ? OWN + escaped(key.substring(OWN.length())) : key;
    }

    private static String format(ScaledFormat format) {
        LongFunction<String> side = size -> size == Long.MAX_VALUE ? ALL : Long.toString(size);
        return format.equals(ScaledFormat.parse(format.name()))
                ? format.name()
                : "%s/%sx%s"
                        .formatted(format.name(), side.apply(format.blockRows()), side.apply(format.blockColumns()));
    }

    private static String escaped(String name) {
        return URLEncoder.encode(name, StandardCharsets.UTF_8);
    }

    private static String unescaped(String word) {
        return URLDecoder.decode(word, StandardCharsets.UTF_8);
    }

    static Policy read(String text) {
        List<String> lines =
                text.replaceFirst("^\uFEFF", "").lines().limit(MAX_LINES + 1).toList();
        if (lines.size() > MAX_LINES) {
            throw new IllegalArgumentException(
                    "the policy has over %d lines; name several layers at once, as in layers.*.attention"
                            .formatted(MAX_LINES));
        }
        Policy policy = Policy.standard();
        int statements = 0;
        for (int i = 0; i < lines.size(); i++) {
            String line = lines.get(i).replaceFirst("#.*", "").strip();
            if (line.isEmpty()) {
                continue;
            }
            List<String> words = List.of(line.split("\\s+", -1));
            try {
                if (statements == 0) {
                    requireHeading(words);
                } else {
                    policy = statements == 1 && words.getFirst().equals("preset") ? preset(words) : with(policy, words);
                }
            } catch (IllegalArgumentException e) {
                throw new IllegalArgumentException("line %d of the policy: %s".formatted(i + 1, e.getMessage()), e);
            }
            statements++;
        }
        if (statements == 0) {
            throw new IllegalArgumentException(
                    "the policy is empty; start it with '%s %s'".formatted(HEADING, VERSION));
        }
        return policy;
    }

    private static void requireHeading(List<String> words) {
        if (words.size() != 2 || !words.getFirst().equals(HEADING)) {
            throw new IllegalArgumentException(
                    "a policy starts with '%s %s'; pass one from 'mezzo tune' or Policy.toText"
                            .formatted(HEADING, VERSION));
        } else if (!words.getLast().equals(VERSION)) {
            throw new IllegalArgumentException("its version is %s, and this Mezzo reads version %s; use a newer Mezzo"
                    .formatted(words.getLast(), VERSION));
        }
    }

    private static Policy preset(List<String> words) {
        return PRESETS.stream()
                .filter(preset -> words.size() == 2 && preset.getKey().equals(words.getLast()))
                .map(Map.Entry::getValue)
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException("there is no such preset; use one of "
                        + PRESETS.stream().map(Map.Entry::getKey).toList()));
    }

    private static Policy with(Policy policy, List<String> words) {
        boolean hasPath = words.size() > 3 && words.get(words.size() - 2).equals("in");
        String path = unescaped(words.getLast());
        return switch (words.getFirst() + " " + (hasPath ? (words.size() - 3) + " in" : words.size() - 1)) {
            case "precision 1" -> policy.withPrecision(DType.parse(words.get(1)));
            case "calibrated 0" -> policy.withCalibration();
            case "except 1" -> policy.exceptLayer(path);
            case "weights 1 in" -> policy.withWeights(words.get(1).equals(WIDE) ? null : format(words.get(1)), path);
            case "rule 2" ->
                words.get(1).startsWith(OWN)
                        ? policy.with(own(words.get(1)), rule(words.get(2)))
                        : policy.with(words.get(1), rule(words.get(2)));
            case "rule 2 in" ->
                words.get(1).startsWith(OWN)
                        ? policy.with(own(words.get(1)), rule(words.get(2)), path)
                        : policy.with(words.get(1), rule(words.get(2)), path);
            default ->
                throw new IllegalArgumentException(
                        "write 'preset NAME' right after the heading, or 'precision DTYPE', 'rule OPERATION RULE [in PATH]', 'except PATH', 'weights FORMAT in PATH' or 'calibrated'");
        };
    }

    private static Operation own(String word) {
        return Operation.named(unescaped(word.substring(OWN.length())));
    }

    private static Rule rule(String word) {
        return Stream.of(Rule.values())
                .filter(rule -> rule.name().equalsIgnoreCase(word))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException(
                        "there is no rule '%s'; use one of %s".formatted(word, List.of(Rule.values()))));
    }

    private static ScaledFormat format(String word) {
        Matcher blocks = Pattern.compile("(.*)/(\\d{1,18}|all)x(\\d{1,18}|all)").matcher(word);
        ToLongFunction<String> side = size -> size.equals(ALL) ? Long.MAX_VALUE : Long.parseLong(size);
        return blocks.matches()
                ? ScaledFormat.parse(blocks.group(1))
                        .perBlock(side.applyAsLong(blocks.group(2)), side.applyAsLong(blocks.group(3)))
                : ScaledFormat.parse(word);
    }
}
