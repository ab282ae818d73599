package dev.mezzo.models.internal.tuning;

import dev.mezzo.io.Checkpoint;
import dev.mezzo.text.json.Field;
import dev.mezzo.text.json.JsonFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/**
 * The metadata of a run's checkpoint.
 *
 * @param settings all that decides the run's bits, which the run that resumes must share
 */
public record RunFile(Map<String, String> settings) {
    private static final String VERSION_KEY = "fine-tuning";
    private static final String VERSION = "1";
    private static final String STEP = "step";

    public Map<String, String> metadata(int step) {
        Map<String, String> metadata = new HashMap<>(settings);
        metadata.put(VERSION_KEY, VERSION);
        metadata.put(STEP, Integer.toString(step));
        return metadata;
    }

    /** Returns how many steps were taken, if the checkpoint is of this run. */
    public int stepOf(Path file, int totalSteps) throws IOException {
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
        for (Map.Entry<String, String> setting : settings.entrySet()) {
            String was = stored.getOrDefault(setting.getKey(), "");
            if (!was.equals(setting.getValue())) {
                throw refusal(
                        file,
                        "is of a run that differs in its %s (%s, not %s); repeat that run's settings, or delete the file to start anew"
                                .formatted(setting.getKey(), Field.quote(was), Field.quote(setting.getValue())));
            }
        }
        String step = stored.getOrDefault(STEP, "");
        if (!step.matches("\\d{1,9}") || Integer.parseInt(step) > totalSteps) {
            throw refusal(
                    file,
                    "has the step %s in a run of %d; delete the file to start anew"
                            .formatted(Field.quote(step), totalSteps));
        }
        return Integer.parseInt(step);
    }

    private static IOException refusal(Path file, String reason) {
        return JsonFile.absent(file).refusal(reason);
    }
}
