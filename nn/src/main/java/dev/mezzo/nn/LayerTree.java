package dev.mezzo.nn;

import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Describes a layer and those inside it, a line for each. */
final class LayerTree {
    private LayerTree() {}

    static String format(Layer layer) {
        return String.join("\n", lines(layer));
    }

    private static List<String> lines(Layer layer) {
        List<String> lines = new ArrayList<>(List.of(heading(layer)));
        List<String> names = List.copyOf(layer.children.keySet());
        List<List<String>> children =
                layer.children.values().stream().map(LayerTree::lines).toList();
        int first = 0;
        while (first < names.size()) {
            // Numbered layers that look the same, such as a transformer's blocks, are shown once.
            int end = first + 1;
            while (end < names.size()
                    && (names.get(first) + names.get(end)).matches("\\d+")
                    && children.get(end).equals(children.get(first))) {
                end++;
            }
            String label = end == first + 1
                    ? names.get(first) + ": "
                    : names.get(first) + "-" + names.get(end - 1) + ": " + (end - first) + " x ";
            lines.add("  " + label + children.get(first).getFirst());
            children.get(first).stream().skip(1).forEach(line -> lines.add("  " + line));
            first = end;
        }
        return lines;
    }

    private static String heading(Layer layer) {
        String type = layer.getClass().getSimpleName();
        List<String> tensors = new ArrayList<>();
        for (Map.Entry<String, Tensor> own : layer.ownTensors().entrySet()) {
            Tensor tensor = own.getValue();
            tensors.add(own.getKey() + " " + tensor.dtype() + " " + tensor.shape());
        }
        return (type.isEmpty() ? "Layer" : type)
                + (tensors.isEmpty() ? "" : "(" + String.join(", ", tensors) + ")")
                + counts(layer.parameters());
    }

    private static String counts(List<Tensor> parameters) {
        long all = parameters.stream().mapToLong(Tensor::numel).sum();
        long learning = parameters.stream()
                .filter(Tensor::requiresGrad)
                .mapToLong(Tensor::numel)
                .sum();
        if (all == 0) {
            return "";
        }
        String total = String.format(Locale.ROOT, ", %,d parameter%s", all, all == 1 ? "" : "s");
        return learning == all
                ? total
                : total + (learning == 0 ? ", frozen" : String.format(Locale.ROOT, ", %,d trainable", learning));
    }
}
