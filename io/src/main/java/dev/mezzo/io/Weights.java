package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Mismatches;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;

/**
 * Loads a model's weights from PyTorch's safetensors or a {@link Checkpoint}. Immutable.
 *
 * {@snippet :
 * Weights.from(folder)
 *         .without(name -> name.endsWith(".attn.bias"))
 *         .transformed(name -> name.endsWith(".c_fc.weight"), weight -> weight.transpose(0, 1))
 *         .renamed(name -> name.replace("transformer.h.", "blocks."))
 *         .loadInto(model);
 * }
 *
 * <p>Each step sees the names that those before it have made.
 *
 * <p>Tensors are read one at a time, and each is cast to the dtype of the parameter that takes it. Of names that are
 * tied to one parameter, the file needs only one. A tensor that Mezzo {@linkplain TensorFile#canRead cannot read} is an
 * {@link IOException} if the model has its name, and otherwise just extra.
 */
public final class Weights {
    private static final String MODEL_PART = "model.";

    private final Path path;

    /** Makes the tensors to load from those that are stored, each by name. */
    private final UnaryOperator<Map<String, StoredTensor>> steps;

    private Weights(Path path, UnaryOperator<Map<String, StoredTensor>> steps) {
        this.path = path;
        this.steps = steps;
    }

    /**
     * Names the weights, and opens nothing yet. The path is a checkpoint with a part named "model", or whatever else
     * {@link TensorFile#open} takes: a file of tensors, the JSON index of shards, or a model's folder.
     */
    public static Weights from(Path path) {
        return new Weights(path, UnaryOperator.identity());
    }

    /**
     * Returns weights whose names are those that {@code renaming} makes of these. A tensor for which it returns null is
     * left out. Two names must not become one.
     */
    public Weights renamed(UnaryOperator<String> renaming) {
        return then(tensors -> {
            Map<String, StoredTensor> renamed = new LinkedHashMap<>();
            tensors.forEach((name, tensor) -> {
                String target = renaming.apply(name);
                StoredTensor rival = target == null ? null : renamed.put(target, tensor);
                if (rival != null) {
                    throw new IllegalArgumentException(
                            "Weights.renamed: %s and %s both become %s; keep their names apart"
                                    .formatted(rival.name(), tensor.name(), target));
                }
            });
            return renamed;
        });
    }

    /** Returns these weights less the tensors whose names pass a test. Those are never read, and do not count as extra. */
    public Weights without(Predicate<String> names) {
        return then(tensors -> {
            tensors.keySet().removeIf(names);
            return tensors;
        });
    }

    /**
     * Returns weights in which the tensors whose names pass a test are what {@code change} makes of them. It gets each in
     * its stored dtype, and may return any shape and dtype. It runs several times on a tensor that the model has,
     * since all is checked before anything is loaded. Whatever it makes is freed afterwards.
     *
     * <p>If no name passes, loading throws an {@link IllegalArgumentException}: a square matrix would fit untransposed.
     */
    public Weights transformed(Predicate<String> names, UnaryOperator<Tensor> change) {
        return then(tensors -> {
            if (tensors.keySet().stream().noneMatch(names)) {
                throw new IllegalArgumentException(
                        "Weights.transformed: none of the %d names of %s passes the test; it sees names such as %s"
                                .formatted(
                                        tensors.size(),
                                        path,
                                        tensors.keySet().stream().limit(3).toList()));
            }
            tensors.replaceAll(
                    (name, stored) -> names.test(name) ? stored.then(tensor -> apply(change, name, tensor)) : stored);
            return tensors;
        });
    }

    private static Tensor apply(UnaryOperator<Tensor> change, String name, Tensor tensor) {
        try {
            return Objects.requireNonNull(change.apply(tensor), "it returned null; to leave a tensor out, use without");
        } catch (RuntimeException e) {
            throw new IllegalArgumentException(
                    "Weights.transformed: failed on %s: %s".formatted(name, e.getMessage()), e);
        }
    }

    private Weights then(UnaryOperator<Map<String, StoredTensor>> step) {
        return new Weights(path, stored -> step.apply(steps.apply(stored)));
    }

    /**
     * Loads every tensor of the model.
     *
     * @throws IllegalArgumentException if a tensor is missing, extra or misshapen, if its {@linkplain CheckedCast cast}
     *     would do more than round it, or if two names of one parameter have different values; nothing has changed then
     */
    public void loadInto(Stateful model) throws IOException {
        load(model, true);
    }

    /**
     * Loads the tensors that fit, leaves the model's others as they are, and returns what did not match. Values that
     * would be lost are refused as in {@link #loadInto}.
     */
    public Mismatch loadMatchingInto(Stateful model) throws IOException {
        return load(model, false);
    }

    private Mismatch load(Stateful model, boolean strict) throws IOException {
        try (TensorFile file = TensorFile.open(path);
                var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            Map<String, Tensor> state = model.state();
            WeightLoader loader = new WeightLoader(steps.apply(list(file)), state);
            if (strict && !loader.mismatch().isEmpty()) {
                throw new IllegalArgumentException(
                        "Weights.loadInto: %s does not fit the model (%s); adapt it with renamed, without or transformed, or use loadMatchingInto"
                                .formatted(path, loader.mismatch()));
            }
            loader.copy(path);
            // A layer's state is its own memory, but another's may be a copy.
            model.loadState(state);
            return loader.mismatch();
        }
    }

    private Map<String, StoredTensor> list(TensorFile file) throws IOException {
        String prefix = Checkpoint.isCheckpoint(path, file) ? MODEL_PART : "";
        Map<String, StoredTensor> tensors = new LinkedHashMap<>();
        for (String name : file.names()) {
            if (name.startsWith(prefix)) {
                tensors.put(name.substring(prefix.length()), new StoredTensor(file, name));
            }
        }
        if (tensors.isEmpty() && !prefix.isEmpty()) {
            throw new IOException("%s is a checkpoint with no part named 'model'; use Checkpoint.load".formatted(path));
        }
        return tensors;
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

        /** Names a few of each kind on one line, or counts them if they are many and tells the likely prefix. */
        @Override
        public String toString() {
            return isEmpty()
                    ? "everything matches"
                    : Mismatches.describe(
                            missing,
                            extra,
                            misshapen.stream().map(Misshapen::toString).toList());
        }
    }

    /**
     * A tensor that the file has in another shape, or quantised: as integers where the model has floats, or beside a
     * scale that the model lacks.
     *
     * @param name after renaming
     * @param fileDtype its dtype in the file, after any transformation
     * @param fileShape its shape in the file, after any transformation
     * @param modelDtype its dtype in the model
     * @param modelShape its shape in the model
     */
    public record Misshapen(String name, DType fileDtype, Shape fileShape, DType modelDtype, Shape modelShape) {
        /** Says how the two differ. */
        @Override
        public String toString() {
            if (!fileShape.equals(modelShape)) {
                return "%s has shape %s, not %s".formatted(name, fileShape, modelShape);
            }
            return fileDtype.isFloating()
                    ? "%s is %s with a scale beside it that the model lacks".formatted(name, fileDtype)
                    : "%s is %s, not %s".formatted(name, fileDtype, modelDtype);
        }
    }
}
