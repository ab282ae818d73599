package dev.mezzo.models;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.io.Output;
import dev.mezzo.models.internal.family.Family;
import dev.mezzo.models.internal.family.Loading;
import dev.mezzo.models.internal.saving.ModelWriter;
import dev.mezzo.models.internal.texts.CalibrationTexts;
import dev.mezzo.models.internal.texts.RightPadding;
import dev.mezzo.models.internal.texts.Rows;
import dev.mezzo.models.internal.texts.SentenceModules;
import dev.mezzo.models.internal.texts.TextEncoder;
import dev.mezzo.models.internal.transformer.Inputs;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.nn.Calibration;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.TokenBatch;
import dev.mezzo.text.Tokenizer;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A model from a Hugging Face folder. Its parameters have the names that they have in transformers, and it starts in
 * evaluation mode. Whatever takes texts or generates runs in that mode always, and only {@code forward} follows {@link #train}. Many threads may run one model.
 *
 * <p>By default the weights keep their stored dtype, and the model computes in f32, or in f64 if the weights are f64.
 * {@link LoadOptions} change both. An {@link Autocast} scope overrides the model's precision if it lowers to 16 bits, and
 * its policy too if it names one.
 */
public abstract sealed class Pretrained extends Layer permits Encoder, Decoder, Classifier, TokenClassifier, Embedder {
    /** How many places, padding included, one pass over a list of texts takes. More would only leave the caches. */
    static final int PLACES_PER_PASS = 2048;

    private static final long SETTLED_NANOS = Duration.ofSeconds(2).toNanos();
    private static final long MOST_WARM_UP_NANOS = Duration.ofSeconds(30).toNanos();

    final Path source;
    final Family family;
    final Transformer body;
    final TextEncoder encoder;
    private final Generator random;
    private final Policy policy;
    private final ModelWriter writer;

    /** Takes over all the layers that have been loaded. */
    Pretrained(Loading loading, @Nullable Tokenizer tokenizer, Transformer body) throws IOException {
        this.source = loading.folder().path();
        this.family = loading.family();
        this.body = body;
        this.encoder = new TextEncoder(loading.folder(), tokenizer, body);
        this.random = loading.root().random();
        loading.root().top().forEach(this::child);
        eval();
        this.writer = new ModelWriter(this, loading, encoder);
        this.policy = loading.plan().policy();
        if (!policy.equals(Policy.standard())) {
            var _ = Layers.hook(this, (inputs, model) -> {
                try (var _ = autocast()) {
                    return model.apply(inputs);
                }
            });
        }
    }

    /** Makes a model of one kind. */
    interface Constructor<M> {
        M make(Loading loading, @Nullable Tokenizer tokenizer) throws IOException;
    }

    static <M extends Pretrained> M assemble(Path folder, LoadOptions options, Constructor<M> constructor)
            throws IOException {
        return Loading.run(folder, options.plan(), loading -> {
            M model = constructor.make(loading, options.readsTokenizer() ? Tokenizer.from(folder) : null);
            options.policy().applyTo(model);
            return model;
        });
    }

    /** Opens the model's policy, with the precision of the caller's scope if that lowers. A caller's own policy replaces it. */
    private Autocast autocast() {
        Autocast.Settings caller = Autocast.current();
        if (!caller.policy().equals(Policy.standard())) {
            return caller.open();
        }
        return Autocast.to(caller.dtype() == DType.F32 ? policy.precision().orElse(DType.F32) : caller.dtype(), policy);
    }

    /** Returns the policy that this model was loaded with, and runs under. It is the standard one by default. */
    public final Policy policy() {
        return policy;
    }

    abstract Tensor outputs(Inputs inputs);

    /** Names the class of transformers that loads this model, and adds what else that needs. */
    abstract void describe(ObjectNode config);

    @Override
    protected final Tensor compute(Tensor ids) {
        return outputs(new Inputs(ids, null));
    }

    /**
     * Runs the model on ids [batch, length], as {@link #forward(Tensor)} does, with a mask of the same shape that is
     * false or 0 for padding.
     */
    public final Tensor forward(Tensor ids, Tensor mask) {
        return runMany(List.of(ids, mask), given -> List.of(outputs(new Inputs(given.get(0), given.get(1)))))
                .getFirst();
    }

    /** As {@link #forward(Tensor, Tensor)}, with the type ids by which BERT tells two texts apart. Families without token types ignore them. */
    public final Tensor forward(Tensor ids, Tensor mask, Tensor typeIds) {
        return runMany(
                        List.of(ids, mask, typeIds),
                        given -> List.of(outputs(new Inputs(given.get(0), given.get(1), given.get(2), List.of()))))
                .getFirst();
    }

    /** Runs the model on texts, or pairs of them, that its tokenizer has encoded. The side of the padding changes no text's result. */
    public final Tensor forward(TokenBatch batch) {
        try (var _ = MemoryScope.open()) {
            return RightPadding.run(batch, inputs -> forward(inputs.get(0), inputs.get(1), inputs.get(2)))
                    .keep();
        }
    }

    /**
     * Returns the folder's tokenizer.
     *
     * @throws IllegalStateException if the model was loaded without one
     */
    public final Tokenizer tokenizer() {
        return encoder.tokenizer();
    }

    /**
     * Runs the model on made-up tokens until it stops getting faster, for at most half a minute. A new JVM runs the
     * kernels slowly until it has compiled them, so a service should call this before its first request. Each precision has
     * kernels of its own, so call it inside any {@link Autocast} scope that the requests will use.
     */
    public final void warmUp() {
        long start = System.nanoTime();
        long improved = start;
        long best = Long.MAX_VALUE;
        for (long now = start; now - improved < SETTLED_NANOS && now - start < MOST_WARM_UP_NANOS; ) {
            if (Thread.currentThread().isInterrupted()) {
                return;
            }
            rehearse();
            long took = System.nanoTime() - now;
            now += took;
            if (took < best - best / 10) {
                best = took;
                improved = now;
            }
        }
    }

    /** Runs one short text, and then a batch with padding. */
    void rehearse() {
        for (long batch : new long[] {1, 3}) {
            try (var _ = MemoryScope.open();
                    var _ = Autograd.off()) {
                long length = Math.min(positions(), 14 * batch);
                Tensor mask = Tensor.ones(DType.BOOL, batch, length).tril(Math.max(length - batch, 0));
                requireFinite(forward(Tensor.zeros(DType.I64, batch, length), mask));
            }
        }
    }

    /** Returns what narrows this model's weights to suit some texts, which are like those that it will get. */
    public final Calibration calibration(List<String> texts) {
        return CalibrationTexts.of(texts, tokenizer(), positions(), inputs -> forward(inputs.ids()));
    }

    /** Returns the number of positions that the model was made for. */
    public final int positions() {
        return body.positions();
    }

    /** Returns what the model's dropout draws from. Put it in a checkpoint to resume your own training loop exactly. */
    public final Generator generator() {
        return random;
    }

    /**
     * Writes a folder that Mezzo, transformers and sentence-transformers load, with the tokenizer. It replaces a model that is
     * there, and refuses any other folder that is not empty. After a failure, the folder has the old model or the new one, whole.
     *
     * <p>{@link Lora} adapters are merged into f32 weights in the files, and stay as they are in this model.
     */
    public final void save(Path folder) throws IOException {
        ObjectNode config = writer.newConfig();
        describe(config);
        writer.write(Output.to(folder).withOverwrite(true), config, sentenceModules());
    }

    /** Returns a copy of the config that the model was loaded with. */
    final ObjectNode config() {
        return writer.newConfig();
    }

    @Nullable
    SentenceModules sentenceModules() {
        return null;
    }

    /** Lets a call with many texts stop before the next pass of the model. */
    static void requireUninterrupted() {
        if (Thread.currentThread().isInterrupted()) {
            throw new CancellationException("the thread was interrupted before the model had read every text");
        }
    }

    /** Returns the results for each row of ids, in their order, from passes over rows of like length. */
    final float[][] eachRow(Rows rows, Function<Inputs, Tensor> results) {
        float[][] all = new float[rows.size()][];
        for (int[] batch : rows.batches(PLACES_PER_PASS)) {
            requireUninterrupted();
            try (var _ = MemoryScope.open();
                    var _ = Autograd.off()) {
                Tensor found = inEvaluationMode(() -> run(() -> results.apply(rows.inputs(batch))));
                requireFinite(found);
                for (int i = 0; i < batch.length; i++) {
                    all[batch[i]] = found.select(0, i).toFloatArray();
                }
            }
        }
        return all;
    }

    /** Runs code without dropout, even in the middle of a training loop. */
    final Tensor inEvaluationMode(Supplier<Tensor> code) {
        if (!isTraining()) {
            return code.get();
        }
        // Parents come first, since setting a layer's mode sets that of its children too.
        List<Runnable> restore = Layers.all(this).values().stream()
                .<Runnable>map(layer -> layer.isTraining() ? layer::train : layer::eval)
                .toList();
        eval();
        try {
            return code.get();
        } finally {
            restore.forEach(Runnable::run);
        }
    }

    static void requireFinite(Tensor results) {
        if (results.isFinite().all().item() == 0) {
            throw new ArithmeticException(
                    "the model's results are not finite; in f16 use bf16 or f32, and otherwise check its weights with 'mezzo inspect'");
        }
    }
}
