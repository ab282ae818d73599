package dev.mezzo.cli.pretrained;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.Classifier;
import dev.mezzo.models.Decoder;
import dev.mezzo.models.Embedder;
import dev.mezzo.models.LoadOptions;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.ScaledFormat;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Loads a model as a command's flags ask, and holds the policy against it. */
record Loader(Path folder, @Nullable DType dtype, @Nullable ScaledFormat format, Policy policy) {
    private interface Way<T, M> {
        M load(Path folder, T how) throws IOException;
    }

    Loader {
        if (format != null && policy.narrowsWeights()) {
            throw new IllegalArgumentException(
                    "--weights and the policy both give the weights a format; leave one out");
        }
    }

    Embedder embedder() throws IOException {
        return load(Embedder::load, Embedder::load, Embedder::load);
    }

    Classifier classifier() throws IOException {
        return load(Classifier::load, Classifier::load, Classifier::load);
    }

    Decoder decoder() throws IOException {
        return load(Decoder::load, Decoder::load, Decoder::load);
    }

    Classifier classifierFor(Set<String> labels, Generator random) throws IOException {
        return Classifier.forLabels(
                folder, labels, random, LoadOptions.DEFAULT.withWeights(format).withPolicy(policy));
    }

    private <M extends Layer> M load(Way<Policy, M> following, Way<DType, M> cast, Way<ScaledFormat, M> narrowed)
            throws IOException {
        if (format != null) {
            return fitted(narrowed.load(folder, format));
        }
        return dtype == null ? following.load(folder, policy) : fitted(cast.load(folder, dtype));
    }

    private <M extends Layer> M fitted(M model) {
        policy.applyTo(model);
        if (dtype != null) {
            model.to(dtype);
        }
        return model;
    }
}
