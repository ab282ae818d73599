package dev.mezzo.spark;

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

/** A run's checkpoint, which is an ordinary one. */
final class RunFile {
    private static final String STEP = "step";
    private static final String OUTER = "outer";

    private RunFile() {}

    private static Map<String, Stateful> parts(Coordinator<?, ?> run, boolean hasOuter) {
        Map<String, Stateful> parts = new HashMap<>(
                Map.of("model", run.master.model, "optimizer", run.master.optimizer, "scaler", run.scaler));
        if (hasOuter) {
            parts.put(OUTER, run.outer);
        }
        return parts;
    }

    static void save(Path file, Coordinator<?, ?> run, boolean hasOuter, long steps) throws IOException {
        Checkpoint.save(file, parts(run, hasOuter), Map.of(STEP, Long.toString(steps)));
    }

    /** Returns the count of steps. A loop on one machine may have saved no scaler, or parts of its own, which are passed over. */
    static long load(Path file, Coordinator<?, ?> run, boolean hasOuter) throws IOException {
        String step = Checkpoint.metadata(file).getOrDefault(STEP, "");
        Map<String, Stateful> parts = parts(run, hasOuter);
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
            Checkpoint.load(file, parts);
        }
        return step.matches("\\d{1,18}") ? Long.parseLong(step) : run.master.optimizer.steps();
    }
}
