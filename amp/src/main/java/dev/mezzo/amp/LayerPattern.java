package dev.mezzo.amp;

import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.internal.hooks.LayerPaths;
import java.util.List;

/**
 * A path in a policy, which stands for the layers that it matches and for their children. A {@code *} is any text within
 * one name. With a dot at its end, it leaves the children out, so that "." is the model's own code.
 */
record LayerPattern(String text) {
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
    boolean covers(String layer) {
        return covers(path(), layer);
    }

    /** Tells whether this stands for the layer that is running, which may be a part of a model that runs alone. */
    boolean coversRunning(String layer) {
        return covers(path().isEmpty() ? "" : LayerPaths.spelled(path()), layer);
    }

    /** It runs at each operation, so it allocates nothing. After a mismatch, the last star takes one more character. */
    private boolean covers(String path, String layer) {
        if (path.isEmpty() || layer.isEmpty()) {
            return path.isEmpty() && (layer.isEmpty() || !isAlone());
        }
        int star = -1;
        int afterStar = 0;
        int p = 0;
        int at = 0;
        while (p < path.length() || !(at == layer.length() || (!isAlone() && layer.charAt(at) == '.'))) {
            if (p < path.length() && path.charAt(p) == '*') {
                star = p++;
                afterStar = at;
            } else if (p < path.length() && at < layer.length() && path.charAt(p) == layer.charAt(at)) {
                p++;
                at++;
            } else if (star >= 0 && afterStar < layer.length() && layer.charAt(afterStar) != '.') {
                p = star + 1;
                at = ++afterStar;
            } else {
                return false;
            }
        }
        return true;
    }

    @Override
    public String toString() {
        return text;
    }
}
