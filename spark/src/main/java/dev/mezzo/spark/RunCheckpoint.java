package dev.mezzo.spark;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.io.Checkpoint;
import dev.mezzo.io.TensorFile;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * A run's checkpoint, which is an ordinary one.
 *
 * @param examples how many there are, which decides the batches
 */
record RunCheckpoint(ParameterServer<?, ?> run, DataParallelOptions options, long examples) {
    private static final String STEP = "step";
    private static final String OUTER = "outer";

    /** The prefix keeps them apart from the metadata of a loop on one machine. The optimizers store their own settings. */
    private Map<String, String> settings() {
        return Map.of(
                "spark.examples", Long.toString(examples),
                "spark.batchSize", Integer.toString(options.batchSize),
                "spark.localSteps", Integer.toString(options.localSteps),
                "spark.updates", options.updates.toString(),
                "spark.precision", options.precision.toString(),
                // The run's precision overrides the policy's.
                "spark.policy",
                        Policy.parse(options.policy).withPrecision(DType.F32).toText(),
                "spark.seed", Long.toString(options.seed));
    }

    private Map<String, Stateful> parts() {
        Map<String, Stateful> parts = new HashMap<>(
                Map.of("model", run.master.model, "optimizer", run.master.optimizer, "scaler", run.scaler));
        if (options.localSteps > 1) {
            parts.put(OUTER, run.outer);
        }
        return parts;
    }

    void save(Path file, long steps) throws IOException {
        Map<String, String> metadata = new HashMap<>(settings());
        metadata.put(STEP, Long.toString(steps));
        Checkpoint.save(file, parts(), metadata);
    }

    /** Returns the count of steps. A loop on one machine may have saved no scaler, or parts of its own, which are passed over. */
    long load(Path file) throws IOException {
        String step = Checkpoint.metadata(file).getOrDefault(STEP, "");
        Map<String, Stateful> parts = parts();
        try (var _ = MemoryScope.open();
                TensorFile stored = TensorFile.open(file)) {
            Map<String, List<String>> names =
                    stored.names().stream().collect(Collectors.groupingBy(name -> name.split("\\.", -1)[0]));
            parts.keySet().removeIf(part -> (part.equals(OUTER) || part.equals("scaler")) && !names.containsKey(part));
            names.forEach((part, tensors) -> parts.computeIfAbsent(
                    part,
                    _ -> () -> tensors.stream()
                            .collect(Collectors.toMap(
                                    name -> name.substring(part.length() + 1),
                                    name -> Tensor.zeros(
                                            stored.dtype(name),
                                            stored.shape(name).toArray())))));
            Checkpoint.load(file, parts, settings());
        }
        return step.matches("\\d{1,18}") ? Long.parseLong(step) : run.master.optimizer.steps();
    }
}
