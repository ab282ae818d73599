package dev.mezzo.models;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.io.TensorStream;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.FolderWriter;
import dev.mezzo.models.internal.texts.Prompts;
import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.texts.SentenceModules;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;

/**
 * Gives each text a vector, so that texts of like meaning lie close together. {@code forward} returns [batch, width].
 *
 * {@snippet :
 * Embedder embedder = Embedder.load(Hub.find("sentence-transformers/all-MiniLM-L6-v2"));
 * float[][] vectors = embedder.embed(List.of("The weather is lovely today.", "It's so sunny outside!"));
 * }
 *
 * <p>It pools and normalises as a sentence-transformers folder says. For any other, the vector is the mean of the tokens' vectors, with length 1.
 */
public final class Embedder extends Pretrained {
    private final SentenceModules modules;
    private final Prompts prompts;
    private final LongAdder truncated = new LongAdder();

    private Embedder(Loading loading) throws IOException {
        loading.folder().tokenizer();
        Transformer transformer = loading.bareBody();
        modules = new SentenceModules(loading, transformer.width().value());
        super(loading, transformer);
        prompts = Prompts.read(folder, encoder, positions());
    }

    /**
     * Loads an encoder or a decoder, with its tokenizer.
     *
     * @throws IOException naming the file and the field, if the model is damaged or not supported
     */
    public static Embedder load(Path folder, LoadOptions options) throws IOException {
        return assemble(folder, options, Embedder::new);
    }

    /** Loads it with {@link LoadOptions#DEFAULT}. */
    public static Embedder load(Path folder) throws IOException {
        return load(folder, LoadOptions.DEFAULT);
    }

    /** Loads it with {@link LoadOptions#withDType}. */
    public static Embedder load(Path folder, DType dtype) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withDType(dtype));
    }

    /** Loads it with {@link LoadOptions#withWeights}. */
    public static Embedder load(Path folder, ScaledFormat format) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withWeights(format));
    }

    /** Loads it with {@link LoadOptions#withPolicy}. */
    public static Embedder load(Path folder, Policy policy) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withPolicy(policy));
    }

    /** Returns the vector of one text. A list of texts takes less time than each of them alone. */
    public float[] embed(String text) {
        return embed(Collections.singletonList(text))[0];
    }

    /** Returns a vector for each text, in order, after the folder's default prompt if it has one. A text is cut to {@link #maxLength} tokens. */
    public float[][] embed(List<String> texts) {
        return embed(texts, prompts.usual());
    }

    /** As {@link #embed(List)}, with a prompt such as "query: " before each text. */
    public float[][] embed(List<String> texts, String prompt) {
        Rows rows = encoder.encode(texts, text -> prompts.prepare(prompt, text), maxLength());
        truncated.add(rows.truncated());
        int promptLength = prompt.isEmpty() ? 0 : lengthOf(prompt);
        return eachRow(rows, inputs -> modules.apply(body.atTokens(inputs), inputs.present(), promptLength));
    }

    /** Counts the special tokens before a prompt, and not one that ends it. */
    private int lengthOf(String prompt) {
        long[] ids = encoder.encode(prompts.prepare(prompt, ""));
        return tokenizer().decode(ids[ids.length - 1]).isEmpty() ? ids.length - 1 : ids.length;
    }

    /** Returns the prompts that the model was trained with, by names such as "query". */
    public Map<String, String> prompts() {
        return prompts.byName();
    }

    /** Returns the length of each vector. */
    public int width() {
        return modules.width();
    }

    /** Returns how many tokens of a text are read, the special ones included. */
    public int maxLength() {
        return prompts.maxLength();
    }

    /** Returns how many texts {@code embed} has had to cut so far, on all threads. */
    public long truncated() {
        return truncated.sum();
    }

    @Override
    Tensor outputs(Inputs inputs) {
        return modules.apply(body.atTokens(inputs), inputs.present(), 0);
    }

    @Override
    void describe(ObjectNode config) {
        config.putArray("architectures").add(family.name() + "Model");
    }

    @Override
    void saveModules(FolderWriter writer, Map<String, TensorStream> state) throws IOException {
        modules.save(writer, state);
    }
}
