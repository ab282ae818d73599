package dev.mezzo.io;

import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One load of stored tensors, which already have the model's names, into a model's state. */
final class WeightLoader {

    private static final String BATCH_COUNT = "num_batches_tracked";

    private final Map<String, StoredTensor> stored;
    private final Map<String, Tensor> targets;
    private final Weights.Mismatch mismatch;

    /** Compares the two, and changes nothing yet. */
    WeightLoader(Map<String, StoredTensor> given, Map<String, Tensor> state) throws IOException {
        stored = new LinkedHashMap<>(given);
        targets = new LinkedHashMap<>(state);
        Set<Tensor> covered = Collections.newSetFromMap(new IdentityHashMap<>());
        state.forEach((name, target) -> {
            StoredTensor source = given.get(name);
            if (source != null) {
                covered.add(target);
                if (target.shape().rank() == 0) {
                    stored.put(name, source.then(WeightLoader::asScalar));
                }
            }
        });
        targets.entrySet()
                .removeIf(target -> !given.containsKey(target.getKey())
                        && (covered.contains(target.getValue()) || isBatchCount(target.getKey(), given.keySet())));
        mismatch = StoredTensor.compare(stored, targets, Scales.of(stored, targets.keySet())::isLackingFor);
    }

    /** PyTorch takes a vector of one element for a scalar, which is how many converters write one. */
    private static Tensor asScalar(Tensor tensor) {
        return tensor.shape().equals(Shape.of(1)) ? tensor.select(0, 0) : tensor;
    }

    /** PyTorch does without a batch norm's count, which older files lack and no result depends on. */
    private static boolean isBatchCount(String name, Set<String> stored) {
        return name.endsWith(BATCH_COUNT) && stored.contains(name.replace(BATCH_COUNT, "running_mean"));
    }

    Weights.Mismatch mismatch() {
        return mismatch;
    }

    /** Copies all that fits, once it is known that no value will be lost on the way. */
    void copy(Path path) throws IOException {
        Map<String, Tensor> fitting = new LinkedHashMap<>(targets);
        mismatch.missing().forEach(fitting::remove);
        mismatch.misshapen().forEach(tensor -> fitting.remove(tensor.name()));
        IdentityHashMap<Tensor, String> firstNames = new IdentityHashMap<>();
        for (Map.Entry<String, Tensor> named : fitting.entrySet()) {
            try (var _ = MemoryScope.open()) {
                check(path, named.getKey(), named.getValue(), firstNames.putIfAbsent(named.getValue(), named.getKey()));
            }
        }
        for (Map.Entry<String, Tensor> named : fitting.entrySet()) {
            try (var _ = MemoryScope.open()) {
                Tensor target = named.getValue();
                Tensor source =
                        Objects.requireNonNull(stored.get(named.getKey())).read();
                if (!StoredTensor.Form.of(source).fits(target)) {
                    throw new IllegalStateException(
                            "Weights.transformed: %s first fitted %s, and then became %s %s; return the same each time"
                                    .formatted(named.getKey(), target.shape(), source.dtype(), source.shape()));
                }
                target.copyInPlace(source);
            }
        }
    }

    /** @param tied an earlier name of the same parameter */
    private void check(Path path, String name, Tensor target, @Nullable String tied) throws IOException {
        CheckedCast cast = CheckedCast.to(target.dtype());
        TensorStream source = stream(name);
        try {
            cast.check(name, source);
        } catch (CheckedCast.LossException e) {
            throw new IllegalArgumentException(
                    "Weights: in %s, %s; give the model a wider dtype, or cast the tensor yourself with transformed"
                            .formatted(path, e.getMessage()),
                    e);
        }
        if (tied != null && !cast.apply(name, source).hasSameBitsAs(cast.apply(tied, stream(tied)))) {
            throw new IllegalArgumentException(
                    "Weights: %s has different values for %s and %s, which are one parameter in the model; untie them, or leave one out with without"
                            .formatted(path, tied, name));
        }
    }

    private TensorStream stream(String name) throws IOException {
        return Objects.requireNonNull(stored.get(name)).stream();
    }
}
