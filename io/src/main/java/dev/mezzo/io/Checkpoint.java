package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * Saves and restores all that a training run needs to go on with the same bits, in one safetensors file.
 *
 * {@snippet :
 * var parts = Map.of("model", model, "optimizer", optimizer, "scaler", scaler, "random", random);
 * Checkpoint.save(file, parts, Map.of("epoch", "3"));
 * String epoch = Checkpoint.load(file, parts).get("epoch");
 * }
 *
 * <p>An optimizer's state is filed under the names that its parameters have in the other parts, so their order may
 * change between runs. {@link Weights} loads the part named "model" alone.
 */
public final class Checkpoint {
    private static final String RESERVED = "mezzo.";
    private static final String VERSION_KEY = RESERVED + "checkpoint";
    private static final String VERSION = "2";
    private static final String SETTINGS = RESERVED + "settings.";

    /** The format that filed an optimizer's state by each parameter's position. */
    private static final String BY_POSITION = "1";

    /** A longer value is a digest or a text, which would not help in a message. */
    private static final int LONGEST_SHOWN = 40;

    private Checkpoint() {}

    /**
     * Writes the parts' state and the metadata. A file that is there already is replaced only by a complete one.
     *
     * @throws IllegalArgumentException if a part's name is empty or has a dot, or a metadata key starts with "mezzo."
     */
    public static void save(Path file, Map<String, ? extends Stateful> parts, Map<String, String> metadata)
            throws IOException {
        Map<String, String> header = new TreeMap<>(metadata);
        for (String key : header.keySet()) {
            if (key.startsWith(RESERVED)) {
                throw new IllegalArgumentException(
                        "Checkpoint.save: the metadata key '%s' is reserved; use one that does not start with '%s'"
                                .formatted(key, RESERVED));
            }
        }
        header.put(VERSION_KEY, VERSION);
        settings(parts).forEach((name, value) -> header.put(SETTINGS + name, value));
        try (var _ = MemoryScope.open()) {
            Safetensors.save(file, tensors(CheckpointPart.all(parts, true)), header);
        }
    }

    /**
     * Restores every part, or none, and returns the metadata. Each tensor is {@linkplain CheckedCast cast} to the dtype it has in its part.
     *
     * @throws IOException if the file is no checkpoint, or one of a newer format
     * @throws IllegalArgumentException naming every setting that differs, every missing, extra and misshapen tensor, or a cast that would do more than round;
     *     nothing has changed then
     */
    public static Map<String, String> load(Path file, Map<String, ? extends Stateful> parts) throws IOException {
        return load(file, parts, Map.of());
    }

    /**
     * As {@link #load(Path, Map)}, for a run that must have the settings of the one that was saved. Each is compared with the
     * metadata of its name, if the file has that.
     */
    public static Map<String, String> load(
            Path file, Map<String, ? extends Stateful> parts, Map<String, String> settings) throws IOException {
        try (TensorFile source = Format.SAFETENSORS.open(file);
                var _ = MemoryScope.open()) {
            Map<String, String> metadata = metadata(file, source);
            requireSame(file, metadata, "", settings);
            requireSame(file, source.metadata(), SETTINGS, settings(parts));
            List<CheckpointPart> targets = CheckpointPart.all(
                    parts, !BY_POSITION.equals(source.metadata().get(VERSION_KEY)));
            Map<String, StoredTensor> stored = new LinkedHashMap<>();
            source.names().forEach(name -> stored.put(name, new StoredTensor(source, name)));
            Map<String, Tensor> wanted = tensors(targets);
            for (CheckpointPart part : targets) {
                part.leaveOutOptional(stored.keySet(), wanted.keySet());
            }
            Weights.Mismatch mismatch = StoredTensor.compare(stored, wanted);
            if (!mismatch.isEmpty()) {
                throw new IllegalArgumentException(
                        "Checkpoint.load: %s does not fit (%s); pass parts like those that were saved, or load the model alone with Weights"
                                .formatted(file, mismatch));
            }
            for (Map.Entry<String, Tensor> target : wanted.entrySet()) {
                requireNoLoss(file, source, target.getKey(), target.getValue().dtype());
            }
            restore(source, targets);
            return metadata;
        }
    }

    /**
     * Returns the metadata that was saved, without reading a tensor: the place for the sizes that a model is built from.
     *
     * @throws IOException if the file is no checkpoint, or one of a newer format
     */
    public static Map<String, String> metadata(Path file) throws IOException {
        try (TensorFile source = Format.SAFETENSORS.open(file)) {
            return metadata(file, source);
        }
    }

    private static Map<String, String> metadata(Path file, TensorFile source) throws IOException {
        if (!isCheckpoint(file, source)) {
            throw new IOException(
                    "%s holds tensors but is no Mezzo checkpoint; pass one that Mezzo saved, or load it with Weights"
                            .formatted(file));
        }
        Map<String, String> metadata = new TreeMap<>(source.metadata());
        metadata.keySet().removeIf(key -> key.startsWith(RESERVED));
        return metadata;
    }

    /** Tells a checkpoint from other safetensors, and refuses one of an unknown format. */
    static boolean isCheckpoint(Path file, TensorFile source) throws IOException {
        String version = source.metadata().get(VERSION_KEY);
        if (version != null && !version.equals(VERSION) && !version.equals(BY_POSITION)) {
            throw new IOException(
                    "%s is a checkpoint of format %s, and this Mezzo reads up to format %s; use a newer Mezzo"
                            .formatted(file, version, VERSION));
        }
        return version != null;
    }

    private static Map<String, Tensor> tensors(List<CheckpointPart> parts) {
        Map<String, Tensor> tensors = new LinkedHashMap<>();
        parts.forEach(part -> part.state().forEach((name, tensor) -> tensors.put(part.storedName(name), tensor)));
        return tensors;
    }

    private static Map<String, String> settings(Map<String, ? extends Stateful> parts) {
        Map<String, String> all = new TreeMap<>();
        parts.forEach((part, owner) -> owner.settings().forEach((name, value) -> all.put(part + "." + name, value)));
        return all;
    }

    private static void requireSame(Path file, Map<String, String> stored, String prefix, Map<String, String> given) {
        List<String> differences = new ArrayList<>();
        new TreeMap<>(given).forEach((name, value) -> {
            String saved = stored.getOrDefault(prefix + name, value);
            if (!saved.equals(value)) {
                boolean brief = Math.max(saved.length(), value.length()) <= LONGEST_SHOWN;
                differences.add(brief ? "%s is %s there and %s here".formatted(name, saved, value) : name + " differs");
            }
        });
        if (!differences.isEmpty()) {
            throw new IllegalArgumentException(
                    "Checkpoint.load: %s is of a run with other settings (%s); resume with the same ones, or start a new run"
                            .formatted(file, String.join("; ", differences)));
        }
    }

    private static void requireNoLoss(Path file, TensorFile source, String name, DType dtype) throws IOException {
        try {
            CheckedCast.to(dtype).check(name, source.stream(name));
        } catch (CheckedCast.LossException e) {
            throw new IllegalArgumentException(
                    "Checkpoint.load: in %s, %s; resume in the dtypes that were saved".formatted(file, e.getMessage()),
                    e);
        }
    }

    /** A part may still refuse the values, so those before it keep a copy. The largest goes last, and needs none. */
    private static void restore(TensorFile source, List<CheckpointPart> parts) throws IOException {
        List<CheckpointPart> order = parts.stream()
                .sorted(Comparator.comparingLong(CheckpointPart::numel))
                .toList();
        List<Runnable> undo = new ArrayList<>();
        try {
            for (int i = 0; i < order.size() - 1; i++) {
                CheckpointPart part = order.get(i);
                Map<String, Tensor> before = new LinkedHashMap<>(part.state());
                before.replaceAll((_, tensor) -> tensor.copy());
                part.load(source);
                undo.add(() -> part.owner().loadState(before));
            }
            if (!order.isEmpty()) {
                order.getLast().load(source);
            }
        } catch (IOException | RuntimeException e) {
            undo.reversed().forEach(Runnable::run);
            throw e;
        }
    }
}
