package dev.mezzo.models;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.family.Family;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.texts.SentenceInputs;
import dev.mezzo.models.internal.texts.SentenceModules;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.models.internal.tuning.MatchingPairs;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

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
    private final SentenceInputs inputs;
    private final LongAdder truncated = new LongAdder();

    private Embedder(Loading loading, @Nullable Tokenizer tokenizer) throws IOException {
        Transformer transformer = loading.bareBody();
        modules = new SentenceModules(loading, transformer.width().value());
        super(loading, tokenizer, transformer);
        inputs = new SentenceInputs(loading.folder(), encoder, positions());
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

    /** Returns the {@link #width} of a folder's model, without reading its weights. */
    public static int widthIn(Path folder) throws IOException {
        ModelFolder files = new ModelFolder(folder);
        return SentenceModules.widthIn(files, Family.of(files.config()).width().value());
    }

    /** Returns the vector of one text. A list of texts takes less time than each of them alone. */
    public float[] embed(String text) {
        return embed(Collections.singletonList(text))[0];
    }

    /** Returns a vector for each text, in order, after the folder's default prompt if it has one. A text is cut to {@link #maxLength} tokens. */
    public float[][] embed(List<String> texts) {
        return embed(texts, inputs.defaultPrompt());
    }

    /** As {@link #embed(List)}, with a prompt such as "query: " before each text. */
    public float[][] embed(List<String> texts, String prompt) {
        Rows rows =
                inputs.encode(texts, Objects.requireNonNull(prompt, "embed: the prompt is null; pass an empty one"));
        truncated.add(rows.truncated());
        int promptLength = inputs.promptLength(prompt);
        return eachRow(rows, batch -> modules.apply(body.atTokens(batch), batch.present(), promptLength));
    }

    /** Returns the prompts that the model was trained with, by names such as "query". */
    public Map<String, String> prompts() {
        return inputs.prompts();
    }

    /** Returns the prompt that {@link #embed(List)} puts before each text. For most models it is empty. */
    public String defaultPrompt() {
        return inputs.defaultPrompt();
    }

    /** Returns the prompt for what is searched with: the folder's "query", or else its default one. */
    public String queryPrompt() {
        return inputs.promptNamed("query");
    }

    /** Returns the prompt for what is searched among: the folder's "document", "passage" or "corpus", or else its default one. */
    public String documentPrompt() {
        return inputs.promptNamed("document", "passage", "corpus");
    }

    /** Encodes texts for this model to learn from. */
    MatchingPairs.Column column(List<String> texts, String prompt, int maxLength) {
        int promptLength = inputs.promptLength(prompt);
        return new MatchingPairs.Column(
                inputs.encode(texts, prompt, maxLength),
                batch -> run(() -> modules.apply(body.atTokens(batch), batch.present(), promptLength)));
    }

    /** Returns how many of some texts are too long for the model, after a prompt. */
    public int countTruncated(List<String> texts, String prompt) {
        return inputs.encode(texts, prompt).truncated();
    }

    /** Returns the length of each vector. */
    public int width() {
        return modules.width();
    }

    /** Returns how many tokens of a text are read, the special ones included. */
    public int maxLength() {
        return inputs.maxLength();
    }

    /** Returns how many texts {@code embed} has had to cut so far, on all threads. */
    public long truncated() {
        return truncated.sum();
    }

    @Override
    Tensor outputs(Inputs batch) {
        return modules.apply(body.atTokens(batch), batch.present(), 0);
    }

    @Override
    void describe(ObjectNode config) {
        config.putArray("architectures").add(family.name() + "Model");
    }

    @Override
    SentenceModules sentenceModules() {
        return modules;
    }
}
