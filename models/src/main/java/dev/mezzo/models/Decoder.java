package dev.mezzo.models;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.family.DecoderFamily;
import dev.mezzo.models.internal.family.Family;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.folder.ModelFolder;
import dev.mezzo.models.internal.texts.Continuation;
import dev.mezzo.models.internal.texts.GenerationConfig;
import dev.mezzo.models.internal.texts.PromptCache;
import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.KvCache;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Reduction;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.ChatTemplate;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongConsumer;
import java.util.function.LongPredicate;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A model that continues a text: GPT-2, Llama, Mistral, Qwen or Gemma 3. {@code forward} returns the logits of the token after each
 * position, [batch, length, vocabulary].
 *
 * {@snippet :
 * Decoder model = Decoder.load(Hub.find("HuggingFaceTB/SmolLM2-135M"));
 * model.generate("Once upon a time", 100, Sampling.seeded(0).withTopP(0.9), System.out::print);
 * }
 */
public final class Decoder extends Pretrained {
    /** A long prompt is read in parts, so that its activations need not fit at once. */
    private static final int PROMPT_PART = 512;

    /** The logits of one pass over a text, which outweigh all else where the vocabulary is large. */
    private static final long MAX_LOGITS = 1 << 25;

    private final Linear head;
    private final String className;
    private final GenerationConfig generation;

    /**
     * What follows a prompt.
     *
     * @param text the new text, without the prompt and without special tokens
     * @param tokens how many tokens it has, with those of any stop string
     * @param stopped whether it ended at a stop token or a stop string, rather than at a limit or an interruption
     */
    public record Completion(String text, int tokens, boolean stopped) {}

    private Decoder(Loading loading, @Nullable Tokenizer tokenizer) throws IOException {
        if (!(loading.family() instanceof DecoderFamily kind)) {
            throw loading.wrongKind(
                    "is an encoder, which cannot continue a text; use a model such as GPT-2, Llama or Qwen");
        }
        className = kind.languageModel();
        generation = GenerationConfig.read(loading.folder());
        Transformer transformer = loading.bodyUnderHead();
        head = kind.languageHead(loading.root(), transformer);
        super(loading, tokenizer, transformer);
    }

    /**
     * Loads a folder's decoder.
     *
     * @throws IOException naming the file and the field, if the model is damaged or not supported
     */
    public static Decoder load(Path folder, LoadOptions options) throws IOException {
        return assemble(folder, options, Decoder::new);
    }

    /** Loads it with {@link LoadOptions#DEFAULT}. */
    public static Decoder load(Path folder) throws IOException {
        return load(folder, LoadOptions.DEFAULT);
    }

    /** Loads it with {@link LoadOptions#withDType}. */
    public static Decoder load(Path folder, DType dtype) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withDType(dtype));
    }

    /** Loads it with {@link LoadOptions#withWeights}. */
    public static Decoder load(Path folder, ScaledFormat format) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withWeights(format));
    }

    /** Loads it with {@link LoadOptions#withPolicy}. */
    public static Decoder load(Path folder, Policy policy) throws IOException {
        return load(folder, LoadOptions.DEFAULT.withPolicy(policy));
    }

    /** Tells from its config alone whether a folder has a decoder, rather than an encoder. */
    public static boolean isIn(Path folder) throws IOException {
        return Family.of(new ModelFolder(folder).config()) instanceof DecoderFamily;
    }

    /** Returns the tokens with which the model ends a text, as its folder states them. */
    public long[] endTokens() {
        return generation.stopTokens().clone();
    }

    /** Returns an empty cache for each block. Close them to free their memory at once. */
    public List<KvCache> newCaches() {
        return Stream.generate(KvCache::new).limit(body.blocks().size()).toList();
    }

    /** Runs the model on the ids that follow those in the caches, and adds them there. A call that fails changes no cache. */
    public Tensor forward(Tensor ids, List<KvCache> caches) {
        return forwardCached(ids, caches, this::outputs);
    }

    /**
     * As {@link #forward(Tensor, List)}, but returns only the logits of the last position, [batch, vocabulary]. Where the vocabulary
     * is large, those of a long prompt's other positions would take more memory than all else.
     */
    public Tensor forwardLast(Tensor ids, List<KvCache> caches) {
        return forwardCached(
                ids, caches, inputs -> head.forward(body.atAllPlaces(inputs).select(1, -1)));
    }

    private Tensor forwardCached(Tensor ids, List<KvCache> caches, Function<Inputs, Tensor> logits) {
        if (caches.size() != body.blocks().size()
                || Set.copyOf(caches).size() != caches.size()
                || caches.stream().mapToLong(KvCache::length).distinct().count() != 1) {
            throw new IllegalArgumentException(
                    "forward: got %d caches for %d blocks, or one twice, or caches of unequal length; pass those from newCaches, and truncate them alike"
                            .formatted(caches.size(), body.blocks().size()));
        }
        long before = caches.getFirst().length();
        try {
            return runMany(
                            List.of(ids),
                            given -> List.of(logits.apply(new Inputs(given.getFirst(), null, null, caches))))
                    .getFirst();
        } catch (Throwable failure) {
            caches.forEach(cache -> cache.truncate(before));
            throw failure;
        }
    }

    /**
     * Starts a conversation, through the folder's chat template.
     *
     * @throws IllegalStateException naming the file, if the folder has no template or a damaged one
     */
    public Chat chat() {
        return chat(tokenizer().chatTemplate());
    }

    /** Starts a conversation through a template from this model's {@link #tokenizer}, such as one with variables of yours. */
    public Chat chat(ChatTemplate template) {
        return new Chat(this, template, generation);
    }

    /** Starts to choose the tokens that follow a prompt as {@code generate} does, for a loop of your own. */
    public Sampler sampler(Sampling sampling, long... prompt) {
        return sampling.sampler(generation, prompt);
    }

    /** Returns the text that follows a prompt. See {@link #generate(long[], int, Sampling, LongConsumer)} for when it ends. */
    public Completion generate(String prompt, int maxTokens, Sampling sampling) {
        return generate(prompt, maxTokens, sampling, _ -> {});
    }

    /** As {@link #generate(String, int, Sampling)}, and hands over each piece of the text as it is written, in whole characters. */
    public Completion generate(String prompt, int maxTokens, Sampling sampling, Consumer<String> onText) {
        long[] ids = encoder.encodeForDecoder(prompt);
        try (var cache = new PromptCache(newCaches())) {
            Sampler sampler = sampler(sampling, ids);
            return complete(
                    ids, maxTokens, sampler, cache, new Continuation(tokenizer(), ids, sampler.stopStrings(), onText));
        }
    }

    Completion complete(long[] prompt, int maxTokens, Sampler sampler, PromptCache cache, Continuation text) {
        boolean stopped = extend(prompt, maxTokens, sampler, cache, text::add);
        return new Completion(text.finish(), text.tokens(), stopped || text.isStopped());
    }

    /**
     * Returns the tokens that follow a prompt, and hands over each as it is chosen. They end before a stop token, with the token that completes a stop string, after
     * {@code maxTokens}, when the prompt and they fill the model's {@link #positions}, or when the thread is interrupted, which
     * it then stays. To end sooner, throw from {@code onToken}.
     *
     * @throws UncheckedIOException naming the field, if {@code generation_config.json} asks for what Mezzo lacks, such as beam search
     */
    public long[] generate(long[] prompt, int maxTokens, Sampling sampling, LongConsumer onToken) {
        LongStream.Builder tokens = LongStream.builder();
        Sampler sampler = sampler(sampling, prompt);
        LongPredicate goesOn = sampler.stopStrings().isEmpty()
                ? _ -> true
                : new Continuation(tokenizer(), prompt, sampler.stopStrings(), _ -> {})::add;
        try (var cache = new PromptCache(newCaches())) {
            extend(prompt, maxTokens, sampler, cache, token -> {
                tokens.andThen(onToken).accept(token);
                return goesOn.test(token);
            });
        }
        return tokens.build().toArray();
    }

    /** Returns whether it ended at a stop token, or because {@code onToken} answered false. */
    private boolean extend(long[] prompt, int maxTokens, Sampler sampler, PromptCache cache, LongPredicate onToken) {
        if (prompt.length == 0 || prompt.length >= positions()) {
            throw new IllegalArgumentException(
                    "generate: the prompt has %d tokens, and the model has %d positions; pass at least one token, and leave room for more"
                            .formatted(prompt.length, positions()));
        }
        if (maxTokens < 0) {
            throw new IllegalArgumentException("generate: maxTokens is %d; pass 0 or more".formatted(maxTokens));
        }
        long[] unread = cache.rewindTo(prompt);
        int left = Math.min(maxTokens, positions() - prompt.length);
        while (left > 0 && !Thread.currentThread().isInterrupted()) {
            if (unread.length > PROMPT_PART) {
                long[] part = Arrays.copyOf(unread, PROMPT_PART);
                read(part, cache.blocks());
                cache.add(part);
                unread = Arrays.copyOfRange(unread, PROMPT_PART, unread.length);
                continue;
            }
            long token = next(unread, cache.blocks(), sampler);
            cache.add(unread);
            if (sampler.stopsAt(token) || !onToken.test(token)) {
                return true;
            }
            unread = new long[] {token};
            left--;
        }
        return false;
    }

    private void read(long[] ids, List<KvCache> caches) {
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            inEvaluationMode(() -> run(() -> lastHidden(ids, caches))).free();
        }
    }

    private long next(long[] ids, List<KvCache> caches, Sampler sampler) {
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            return sampler.next(inEvaluationMode(
                    () -> run(() -> head.forward(lastHidden(ids, caches)).select(0, 0))));
        }
    }

    private Tensor lastHidden(long[] ids, List<KvCache> caches) {
        return body.atAllPlaces(new Inputs(Tensor.of(ids, 1, ids.length), null, null, caches))
                .select(1, -1);
    }

    /**
     * Returns how badly the model predicts a text, in nats per token, when it reads the text in separate windows of so
     * many tokens. Its exponential is the perplexity.
     */
    public double loss(String text, int window) {
        Rows rows = windows("loss", text, window);
        double total = 0;
        for (int[] batch : rows.batches(placesPerPass())) {
            requireUninterrupted();
            try (var _ = MemoryScope.open();
                    var _ = Autograd.off()) {
                total += inEvaluationMode(() -> summedLoss(rows.inputs(batch))).item();
            }
        }
        return total
                / (double) rows.ids().stream().mapToLong(row -> row.length - 1).sum();
    }

    Rows windows(String operation, String text, int window) {
        if (window < 1 || window > positions()) {
            throw new IllegalArgumentException("%s: a window has %d tokens; pass from 1 to the model's %d positions"
                    .formatted(operation, window, positions()));
        }
        Rows rows = encoder.windows(text, window);
        if (rows.size() == 0) {
            throw new IllegalArgumentException(
                    "%s: the text has fewer than two tokens; pass a longer one".formatted(operation));
        }
        return rows;
    }

    int placesPerPass() {
        return Math.clamp(MAX_LOGITS / body.vocabulary().value(), 1, PLACES_PER_PASS);
    }

    /** Padding is on the right, where no token sees it, so it needs no mask. */
    Tensor summedLoss(Inputs rows) {
        long length = rows.ids().size(1);
        Tensor targets =
                rows.ids().maskedFill(rows.present().logicalNot(), -100).slice(1, 1, length);
        return forward(rows.ids().slice(1, 0, length - 1)).crossEntropy(targets, -100, 0, Reduction.SUM);
    }

    @Override
    void rehearse() {
        if (positions() > 1) {
            long[] prompt = new long[Math.min(positions() - 1, 40)];
            generate(prompt, 3, Sampling.seeded(0).withStopTokens().withStopStrings(), _ -> {});
        }
    }

    @Override
    Tensor outputs(Inputs inputs) {
        return head.forward(body.atAllPlaces(inputs));
    }

    @Override
    void describe(ObjectNode config) {
        config.putArray("architectures").add(className);
    }
}
