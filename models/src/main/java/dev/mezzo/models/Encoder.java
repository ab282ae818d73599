package dev.mezzo.models;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.family.DecoderFamily;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.WeightPlan;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;

/** BERT or DistilBERT without a head. {@code forward} gives each token a vector: [batch, length, width]. */
public final class Encoder extends Pretrained {
    private Encoder(Loading loading) throws IOException {
        if (loading.family() instanceof DecoderFamily) {
            throw loading.wrongKind("is a decoder; load it with Decoder, Embedder or Classifier");
        }
        super(loading, loading.bareBody());
    }

    /**
     * Loads a folder's encoder, and leaves out any head that it has.
     *
     * @throws IOException naming the file and the field, if the model is damaged or not supported
     */
    public static Encoder load(Path folder) throws IOException {
        return Loading.run(folder, WeightPlan.AS_STORED, Encoder::new);
    }

    /** As {@link #load(Path)}, casting the weights as they are read. */
    public static Encoder load(Path folder, DType dtype) throws IOException {
        return Loading.run(folder, WeightPlan.casting(dtype), Encoder::new);
    }

    /** As {@link #load(Path)}, narrowing the table of tokens and the linear layers of the blocks as they are read. */
    public static Encoder load(Path folder, ScaledFormat format) throws IOException {
        return Loading.run(folder, WeightPlan.narrowing(format), Encoder::new);
    }

    /** As {@link #load(Path)}, {@linkplain Policy#applyTo applying} a policy as the weights are read. Run it under {@link Autocast#to(Policy)}. */
    public static Encoder load(Path folder, Policy policy) throws IOException {
        return Loading.run(folder, policy, Encoder::new);
    }

    @Override
    Tensor outputs(Inputs inputs) {
        return body.atAllPlaces(inputs);
    }

    @Override
    void describe(ObjectNode config) {
        config.putArray("architectures").add(family.name() + "Model");
    }
}
