package dev.mezzo.io;

import dev.mezzo.io.Unpickler.Dictionary;
import dev.mezzo.io.Unpickler.Sequence;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Finds the tensors among what was pickled, and names each by the keys and indices that lead to it, joined by dots. */
final class StateDict {
    private static final int MAX_DEPTH = 32;
    private static final int MAX_TENSORS = 50_000;
    private static final int MAX_NAME = 1024;

    private final Origin origin;
    private final Map<String, StorageView> tensors = new LinkedHashMap<>();
    private final Object[] path = new Object[MAX_DEPTH];
    private int visits;

    private StateDict(Origin origin) {
        this.origin = origin;
    }

    /** A tensor that was saved alone is named as the file is, less its extension. */
    static Map<String, StorageView> tensorsIn(Origin origin, Object pickled) throws IOException {
        if (pickled instanceof StorageView alone) {
            return Map.of(String.valueOf(origin.file().getFileName()).replaceFirst("(?<=.)\\.[^.]*$", ""), alone);
        }
        StateDict found = new StateDict(origin);
        found.visit(pickled, 0);
        return found.tensors;
    }

    private void visit(Object value, int depth) throws IOException {
        // One list may stand in many places, or inside itself.
        if (++visits > Unpickler.MAX_STEPS || depth == MAX_DEPTH || tensors.size() > MAX_TENSORS) {
            throw origin.refusal("it is over the limit of %d tensors, %d values or %d levels; %s"
                    .formatted(MAX_TENSORS, Unpickler.MAX_STEPS, MAX_DEPTH, TorchObjects.FIX));
        }
        if (value instanceof Dictionary dictionary) {
            List<Object> items = dictionary.keysAndValues;
            for (int i = 0; i < items.size(); i += 2) {
                path[depth] = items.get(i);
                visit(items.get(i + 1), depth + 1);
            }
        } else if (value instanceof Sequence sequence) {
            for (int i = 0; i < sequence.items.size(); i++) {
                path[depth] = (long) i;
                visit(sequence.items.get(i), depth + 1);
            }
        } else if (value instanceof StorageView tensor) {
            String name = name(depth);
            if (tensors.put(name, tensor) != null) {
                throw origin.tensor(name).refusal("the file holds it twice; give each tensor its own name");
            }
        }
    }

    private String name(int depth) throws IOException {
        StringBuilder name = new StringBuilder();
        for (int i = 0; i < depth; i++) {
            if (!(path[i] instanceof String || path[i] instanceof Long)) {
                throw origin.refusal("it has a tensor under a key that is no string or integer; " + TorchObjects.FIX);
            }
            if (name.append(i == 0 ? "" : ".").append(path[i]).length() > MAX_NAME) {
                throw origin.tensor(name.toString())
                        .refusal("its name is over the limit of %d characters; rename it".formatted(MAX_NAME));
            }
        }
        return name.toString();
    }
}
