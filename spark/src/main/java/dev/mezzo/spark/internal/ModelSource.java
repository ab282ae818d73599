package dev.mezzo.spark.internal;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.Hub;
import dev.mezzo.models.LoadOptions;
import dev.mezzo.tensor.ScaledFormat;
import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.SparkFiles;
import org.jspecify.annotations.Nullable;

/**
 * Which model a stage runs, and how it is loaded.
 *
 * @param loader the name of the class that loads it
 */
public record ModelSource(
        String loader,
        String name,
        @Nullable String precision,
        @Nullable String weights,
        @Nullable String policy) implements Serializable {
    public LoadOptions options() {
        return LoadOptions.DEFAULT
                .withPrecision(precision == null ? null : DType.parse(precision))
                .withWeights(weights == null ? null : ScaledFormat.parse(weights))
                .withPolicy(policy == null ? null : Policy.parse(policy));
    }

    /** Finds the model as a path, as an archive that the job ships, or in Hugging Face's cache. */
    public Path find() throws IOException {
        if (SparkEnv.get() != null && !Files.exists(Path.of(name)) && Files.exists(Path.of(SparkFiles.get(name)))) {
            return Path.of(SparkFiles.get(name));
        }
        return Hub.find(name);
    }

    /** Returns the model's key in an executor's cache. It changes when the model's files do. */
    Object cacheKey() {
        try {
            File place = find().toFile();
            return List.of(
                    this,
                    Stream.concat(
                                    Stream.of(place),
                                    Stream.ofNullable(place.listFiles()).flatMap(Stream::of))
                            .filter(File::isFile)
                            .sorted()
                            .map(file -> List.of(file, file.length(), file.lastModified()))
                            .toList());
        } catch (IOException | InvalidPathException _) {
            // A ColumnModel's source need not be a file. For a pretrained model, loading reports the error.
            return this;
        }
    }
}
