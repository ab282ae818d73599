package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;

/**
 * Loads a model's weights from PyTorch's safetensors or a {@link Checkpoint}. Immutable.
 *
 * {@snippet :
 * Weights.from(folder).renamed(name -> name.replace("transformer.h.", "blocks.")).loadInto(model);
 * }
 *
 * <p>Tensors are read one at a time, and each is cast to the dtype of the parameter that takes it. Of names that are
 * tied to one parameter, the file needs only one. A tensor that Mezzo {@linkplain TensorFile#canRead cannot read} is an
 * {@link IOException} if the model has its name, and otherwise just extra.
 */
public final class Weights {
    private final Path path;
    private final UnaryOperator<String> renaming;

    private Weights(Path path, UnaryOperator<String> renaming) {
        this.path = path;
        this.renaming = renaming;
    }

    /**
     * Names the weights, and opens nothing yet. The path is a safetensors file, a checkpoint with a part named "model",
     * the JSON index of shards, or a folder with model.safetensors.index.json or model.safetensors.
     */
    public static Weights from(Path path) {
        return new Weights(path, UnaryOperator.identity());
    }

    /** Returns weights whose names are those that {@code renaming} makes of these. Two names must not become one. */
    public Weights renamed(UnaryOperator<String> renaming) {
        return new Weights(path, name -> renaming.apply(this.renaming.apply(name)));
    }

    /**
     * Loads every tensor of the model.
     *
     * @throws IllegalArgumentException naming every missing, extra and misshapen tensor; nothing has changed then
     */
    public void loadInto(Stateful model) throws IOException {
        load(model, true);
    }

    /** Loads the tensors that fit, leaves the model's others as they are, and returns what did not match. */
    public Mismatch loadMatchingInto(Stateful model) throws IOException {
        return load(model, false);
    }

    private Mismatch load(Stateful model, boolean strict) throws IOException {
        try (WeightFiles files = new WeightFiles();
                var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            Map<String, StoredTensor> stored = rename(files.list(path));
            Map<String, Tensor> state = model.state();
            Map<String, Tensor> targets = withoutSpareTies(state, stored.keySet());
            Mismatch mismatch = StoredTensor.compare(stored, targets);
            if (strict && !mismatch.isEmpty()) {
                throw new IllegalArgumentException(
                        "Weights.loadInto: %s does not fit the model (%s); map the names with renamed, or use loadMatchingInto"
                                .formatted(path, mismatch));
            }
            for (Map.Entry<String, Tensor> target : targets.entrySet()) {
                StoredTensor source = stored.get(target.getKey());
                if (source != null && source.fits(target.getValue())) {
                    try (var _ = MemoryScope.open()) {
                        target.getValue().copyInPlace(source.read());
                    }
                }
            }
            // A layer's state is its own memory, but another's may be a copy.
            model.loadState(state);
            return mismatch;
        }
    }

    private Map<String, StoredTensor> rename(Map<String, StoredTensor> stored) {
        Map<String, StoredTensor> renamed = new LinkedHashMap<>();
        stored.forEach((name, tensor) -> {
            String target = renaming.apply(name);
            StoredTensor rival = renamed.put(target, tensor);
            if (rival != null) {
                throw new IllegalArgumentException("Weights.renamed: %s and %s both become %s; keep their names apart"
                        .formatted(rival.name(), tensor.name(), target));
            }
        });
        return renamed;
    }

    /** Leaves out the names that the file lacks, but whose tensor it has under another. */
    private static Map<String, Tensor> withoutSpareTies(Map<String, Tensor> state, Set<String> stored) {
        Set<Tensor> covered = Collections.newSetFromMap(new IdentityHashMap<>());
        stored.stream().filter(state::containsKey).map(state::get).forEach(covered::add);
        Map<String, Tensor> targets = new LinkedHashMap<>(state);
        targets.entrySet().removeIf(entry -> !stored.contains(entry.getKey()) && covered.contains(entry.getValue()));
        return targets;
    }

    /**
     * What did not match, by the names after renaming.
     *
     * @param missing in the model only
     * @param extra in the file only
     * @param misshapen in both, and unlike
     */
    public record Mismatch(List<String> missing, List<String> extra, List<Misshapen> misshapen) {
        /** Copies the lists. */
        public Mismatch {
            missing = List.copyOf(missing);
            extra = List.copyOf(extra);
            misshapen = List.copyOf(misshapen);
        }

        /** Tells whether everything matched. */
        public boolean isEmpty() {
            return missing.isEmpty() && extra.isEmpty() && misshapen.isEmpty();
        }

        /** Lists every name, on one line. */
        @Override
        public String toString() {
            List<String> problems = new ArrayList<>();
            missing.forEach(name -> problems.add("missing " + name));
            extra.forEach(name -> problems.add("extra " + name));
            misshapen.forEach(tensor -> problems.add(tensor.toString()));
            return isEmpty() ? "everything matches" : String.join("; ", problems);
        }
    }

    /**
     * A tensor that the file has in another shape, or as integers where the model has floats.
     *
     * @param name after renaming
     * @param fileDtype its dtype in the file
     * @param fileShape its shape in the file
     * @param modelDtype its dtype in the model
     * @param modelShape its shape in the model
     */
    public record Misshapen(String name, DType fileDtype, Shape fileShape, DType modelDtype, Shape modelShape) {
        /** Says how the two differ. */
        @Override
        public String toString() {
            return fileShape.equals(modelShape)
                    ? "%s is %s, not %s".formatted(name, fileDtype, modelDtype)
                    : "%s has shape %s, not %s".formatted(name, fileShape, modelShape);
        }
    }
}
