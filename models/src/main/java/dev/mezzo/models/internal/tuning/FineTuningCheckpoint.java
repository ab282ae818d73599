package dev.mezzo.models.internal.tuning;

import dev.mezzo.io.Checkpoint;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/**
 * The header of a fine-tuning's checkpoint.
 *
 * @param settings all that decides the run's bits apart from its length, which the run that resumes must share
 */
public record FineTuningCheckpoint(Map<String, String> settings) {
    private static final String VERSION_KEY = "fine-tuning";
    private static final String VERSION = "1";
    private static final String STEP = "step";
    private static final String EPOCHS = "epochs";

    /** How many steps a run has taken, and how many epochs it has in all. */
    public record Position(int step, int epochs) {}

    public Map<String, String> metadata(int step, int epochs) {
        Map<String, String> metadata = settingsWith(epochs);
        metadata.put(VERSION_KEY, VERSION);
        metadata.put(STEP, Integer.toString(step));
        return metadata;
    }

    private Map<String, String> settingsWith(int epochs) {
        Map<String, String> all = new HashMap<>(settings);
        all.put(EPOCHS, Integer.toString(epochs));
        return all;
    }

    /** Refuses a file that is no fine-tuning's checkpoint. */
    public static Position positionOf(Path file) throws IOException {
        Map<String, String> stored = Checkpoint.metadata(file);
        String version = stored.get(VERSION_KEY);
        if (!VERSION.equals(version)) {
            throw refusal(
                    file,
                    version == null
                            ? "is no checkpoint of a fine-tuning; pass one that such a run saved"
                            : "has the format %s, and this Mezzo reads format %s; use a newer Mezzo"
                                    .formatted(Field.quote(version), VERSION));
        }
        return new Position(count(file, stored, STEP), count(file, stored, EPOCHS));
    }

    private static int count(Path file, Map<String, String> stored, String name) throws IOException {
        String value = stored.getOrDefault(name, "");
        if (!value.matches("\\d{1,9}")) {
            throw refusal(file, "has %s for its %s; delete the file to start anew".formatted(Field.quote(value), name));
        }
        return Integer.parseInt(value);
    }

    /** Restores the parts, unless the checkpoint is of another run. */
    public void load(Path file, Map<String, Stateful> parts, int epochs) throws IOException {
        try {
            Checkpoint.load(file, parts, settingsWith(epochs));
        } catch (IllegalArgumentException e) {
            throw new IOException(e.getMessage(), e);
        }
    }

    private static IOException refusal(Path file, String reason) {
        return JsonFile.absent(file).refusal(reason);
    }
}
