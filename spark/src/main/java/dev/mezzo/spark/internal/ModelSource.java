package dev.mezzo.spark.internal;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.Hub;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.ScaledFormat;
import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.SparkFiles;

/**
 * Which model a stage runs, and how. An empty text is a setting that was not made.
 *
 * @param kind tells apart the stages that make different things of one model
 */
public record ModelSource(String kind, String name, String precision, String weights, String policyText)
        implements Serializable {
    /** One of a pretrained model's {@code load} methods. */
    public interface Way<T, M> {
        M load(Path folder, T how) throws IOException;
    }

    public ModelSource {
        if (!weights.isEmpty()
                && !policyText.isEmpty()
                && Policy.parse(policyText).narrowsWeights()) {
            throw new IllegalArgumentException(
                    "the stage's weights and its policy both give the weights a format; leave one out");
        }
    }

    /** Returns the policy, with the precision to run under. */
    public Policy policy() {
        Policy policy = policyText.isEmpty() ? Policy.standard() : Policy.parse(policyText);
        return policy.withPrecision(
                precision.isEmpty() ? policy.precision().orElse(DType.F32) : DType.parse(precision));
    }

    /** Returns what an executor knows the loaded model by. A file or folder that has been written again is another model. */
    public Object key() {
        File file = new File(name);
        return List.of(
                this,
                Stream.concat(
                                Stream.of(file),
                                Stream.ofNullable(file.listFiles()).flatMap(Stream::of))
                        .filter(File::isFile)
                        .mapToLong(File::lastModified)
                        .max());
    }

    /** Loads it as the command's flags of the same names do. */
    public <M extends Layer> M pretrained(Way<Policy, M> following, Way<DType, M> cast, Way<ScaledFormat, M> narrowed)
            throws IOException {
        Path shipped = Path.of(SparkFiles.get(name));
        Path folder = !Files.exists(Path.of(name)) && Files.isDirectory(shipped) ? shipped : Hub.find(name);
        boolean casts = !precision.isEmpty() && policyText.isEmpty();
        if (weights.isEmpty()) {
            return casts ? cast.load(folder, DType.parse(precision)) : following.load(folder, policy());
        }
        M model = narrowed.load(folder, ScaledFormat.parse(weights));
        policy().applyTo(model);
        if (casts) {
            model.to(DType.parse(precision));
        }
        return model;
    }

    /** Readies a user's model. */
    public void fit(Layer model) {
        policy().applyTo(model);
        if (!weights.isEmpty()) {
            Layers.narrow(model, ScaledFormat.parse(weights), _ -> true);
        }
        model.eval();
    }
}
