package dev.mezzo.amp;

import dev.mezzo.nn.Layers;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A path in a policy, which stands for the layers that it matches and for their children. A {@code *} is any text within
 * one name. With a dot at its end, it leaves the children out, so that "." is the model's own code.
 */
record LayerPattern(String text) implements Predicate<String> {
    static LayerPattern parse(String operation, String text) {
        LayerPattern pattern = new LayerPattern(text);
        if (!text.equals(".") && List.of(pattern.path().split("\\.", -1)).contains("")) {
            throw new IllegalArgumentException(
                    "%s: '%s' is no layer's path; pass one such as blocks.0.qkv or blocks.*.qkv"
                            .formatted(operation, text));
        }
        return pattern;
    }

    private boolean isAlone() {
        return text.endsWith(".");
    }

    private String path() {
        return isAlone() ? text.substring(0, text.length() - 1) : text;
    }

    /** Tells whether this stands for a path of {@link Layers#all}. */
    @Override
    public boolean test(String layer) {
        if (layer.isEmpty() || path().isEmpty()) {
            return layer.equals(path());
        }
        String[] wanted = path().split("\\.", -1);
        String[] names = layer.split("\\.", -1);
        return (isAlone() ? names.length == wanted.length : names.length >= wanted.length)
                && IntStream.range(0, wanted.length).allMatch(i -> matches(wanted[i], names[i]));
    }

    /** Takes the texts between the stars as early as they occur, which needs no backtracking. */
    private static boolean matches(String glob, String name) {
        String[] texts = glob.split("\\*", -1);
        int at = name.startsWith(texts[0]) ? texts[0].length() : -1;
        for (int i = 1; i < texts.length - 1 && at >= 0; i++) {
            int found = name.indexOf(texts[i], at);
            at = found < 0 ? -1 : found + texts[i].length();
        }
        return texts.length == 1
                ? glob.equals(name)
                : at >= 0 && name.substring(at).endsWith(texts[texts.length - 1]);
    }

    /** Throws if there are paths that match nothing. */
    static void requireNone(Stream<LayerPattern> unmatched, String kind, String example) {
        List<String> paths =
                unmatched.map(path -> "'" + path + "'").distinct().sorted().toList();
        if (!paths.isEmpty()) {
            throw new IllegalArgumentException(
                    "the policy names %s%s, which no %s matches; use the model that it was made for, or paths such as %s"
                            .formatted(
                                    String.join(", ", paths.subList(0, Math.min(paths.size(), 5))),
                                    paths.size() > 5 ? " and %d more".formatted(paths.size() - 5) : "",
                                    kind,
                                    example));
        }
    }

    @Override
    public String toString() {
        return text;
    }
}
