package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.Mismatches;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** One load of stored tensors, which already have the model's names, into a model's state. */
final class WeightLoader {
    private static final System.Logger LOG = System.getLogger(Weights.class.getName());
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

    /** Copies all that fits. What PyTorch would load wrongly without a word is loaded too, with a warning. */
    void copy(Path path) throws IOException {
        Set<String> unfit = new HashSet<>(mismatch.missing());
        mismatch.misshapen().forEach(tensor -> unfit.add(tensor.name()));
        IdentityHashMap<Tensor, String> filled = new IdentityHashMap<>();
        List<String> doubts = new ArrayList<>();
        for (Map.Entry<String, Tensor> named : targets.entrySet()) {
            String name = named.getKey();
            Tensor target = named.getValue();
            if (unfit.contains(name)) {
                continue;
            }
            try (var _ = MemoryScope.open()) {
                Tensor source = Objects.requireNonNull(stored.get(name)).read();
                if (!StoredTensor.Form.of(source).fits(target)) {
                    throw new IllegalStateException(
                            "Weights.transformed: %s first fitted %s, and then became %s %s; return the same each time"
                                    .formatted(name, target.shape(), source.dtype(), source.shape()));
                }
                String tied = filled.put(target, name);
                if (tied != null
                        && !TensorStream.of(target).hasSameBitsAs(TensorStream.of(source.to(target.dtype())))) {
                    doubts.add("%s replaces %s, which differs but is one tensor with it in the model"
                            .formatted(name, tied));
                }
                target.copyInPlace(source);
                if (source.dtype() != target.dtype() && losesMoreThanDigits(source, target)) {
                    doubts.add("%s has values that %s cannot hold".formatted(name, target.dtype()));
                }
            }
        }
        if (!doubts.isEmpty()) {
            LOG.log(
                    System.Logger.Level.WARNING,
                    "Weights: %s was loaded, but %s; change the model, or use without or transformed"
                            .formatted(path, Mismatches.describe(List.of(), List.of(), doubts)));
        }
    }

    private static boolean losesMoreThanDigits(Tensor source, Tensor cast) throws IOException {
        if (!cast.dtype().isFloating()) {
            return !TensorStream.of(source).hasSameBitsAs(TensorStream.of(cast.to(source.dtype())));
        }
        if (cast.dtype().byteSize() > source.dtype().byteSize()) {
            return false;
        }
        long finite = finiteCount(cast);
        return finite < cast.numel() && finite < finiteCount(source);
    }

    private static long finiteCount(Tensor tensor) throws IOException {
        long[] count = {0};
        // There is no arithmetic in fp8.
        TensorStream.of(tensor).forEach((piece, _) -> {
            Tensor wide = piece.dtype().byteSize() == 1 ? piece.to(DType.F32) : piece;
            count[0] += (long) wide.isFinite().sum().item();
        });
        return count[0];
    }
}
