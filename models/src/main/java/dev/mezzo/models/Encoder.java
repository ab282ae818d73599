package dev.mezzo.models;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.family.DecoderFamily;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** An encoder, such as BERT, without a head. {@code forward} gives each token a vector: [batch, length, width]. */
public final class Encoder extends Pretrained {
    private Encoder(Loading loading, @Nullable Tokenizer tokenizer) throws IOException {
        if (loading.family() instanceof DecoderFamily) {
            throw loading.wrongKind("is a decoder; load it with Decoder, Embedder or Classifier");
        }
        super(loading, tokenizer, loading.bareBody());
    }

    /**
     * Loads a folder's encoder, and leaves out any head that it has. It runs on ids, so the folder may lack a tokenizer.
     *
     * @throws IOException naming the file and the field, if the model is damaged or not supported
     */
    public static Encoder load(Path folder, LoadOptions options) throws IOException {
        return assemble(
                folder,
                options.readsTokenizer() && hasTokenizer(folder) ? options : options.withoutTokenizer(),
                Encoder::new);
    }

    /** An older folder's vocabulary serves if Mezzo can read it, and otherwise does not stand in the way of ids. */
    private static boolean hasTokenizer(Path folder) {
        if (Files.exists(folder.resolve(ModelFolder.TOKENIZER))) {
            return true;
        }
        try {
            var _ = Tokenizer.from(folder);
            return true;
        } catch (IOException _) {
            return false;
        }
    }

    /** Loads it with {@link LoadOptions#DEFAULT}. */
    public static Encoder load(Path folder) throws IOException {
        return load(folder, LoadOptions.DEFAULT);
    }

    /** Loads it with {@link LoadOptions#withDType}. */
    public static Encoder load(Path folder, DType dtype) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withDType(dtype));
    }

    /** Loads it with {@link LoadOptions#withWeights}. */
    public static Encoder load(Path folder, ScaledFormat format) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withWeights(format));
    }

    /** Loads it with {@link LoadOptions#withPolicy}. */
    public static Encoder load(Path folder, Policy policy) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withPolicy(policy));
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
