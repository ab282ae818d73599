package dev.mezzo.amp.search;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Activation;
import dev.mezzo.nn.Calibration;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import java.util.function.ToDoubleBiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Finds the policy that lowers the most of a model while its outputs stay within a tolerance of those without autocast. An
 * immutable description of the search, which {@link #within} runs.
 *
 * {@snippet :
 * PolicySearch.Result found = PolicySearch.of(model, samples, model::forward)
 *         .withPrecisions(DType.BF16)
 *         .withWeights(ScaledFormat.INT8, ScaledFormat.MXFP4)
 *         .within(0.01);
 * found.policy().applyTo(model);
 * try (var _ = Autocast.to(found.policy())) {
 *     outputs = model.forward(inputs);
 * }
 * }
 *
 * <p>The model runs in evaluation mode, on the calling thread, and is left as it was. No other thread may use it meanwhile.
 * Every fourth sample is held back from the search, to check its result on. The same model and samples give the same result.
 */
public final class PolicySearch {
    private static final int LEAST_BUDGET = 20;
    private static final int USUAL_BUDGET = 500;

    private final Layer model;
    private final List<Supplier<Tensor>> samples;
    private final SearchOptions options;

    /** What a search found. Its {@code toString} is a report for users. */
    public sealed interface Result permits SearchResult {
        /** Tells whether anything could be lowered. If not, the policy leaves the model as it is. */
        boolean fits();

        /** Returns the policy, which names its precision. */
        Policy policy();

        /** Returns the error on the samples that the search used. */
        double error();

        /** Returns the error on the samples that were held back, which is within the tolerance too. */
        double heldBackError();

        /** Returns the share of the products' multiply-adds that run in low precision, from 0 to 1. */
        double lowShare();

        /** Returns the bytes of the model's parameters and scaled weights as they are. */
        long bytesBefore();

        /** Returns those bytes under the policy. */
        long bytesAfter();

        /** Returns what was decided for each operation and weight that could be lowered, in the order in which they run. */
        List<Decision> decisions();

        /** Returns the mixes that were measured on the way, from the first to the last. */
        List<Trial> trials();

        /** Returns how much of the budget was used. */
        int runs();
    }

    /** What became of one operation in one layer, or of one weight. */
    public sealed interface Decision permits SearchResult.Verdict {
        /** Returns the layer's path; empty for the model's own code. */
        String layer();

        /** Returns the operation's name, or "weight". */
        String subject();

        /** Returns the name of a dtype or a format, or "wide" for a weight that stays as it is. */
        String choice();

        /** Returns the relative L2 error of the outputs when this alone is at its lowest. On a small budget it is an even share of its group's. It is not finite if the outputs were not, or if it was not measured. */
        double errorAlone();

        /** Returns why it is not at its lowest, in words that may change between releases; empty if it is. */
        Optional<String> exception();
    }

    /** One mix of precisions and formats that was measured. */
    public sealed interface Trial permits SearchResult.Point {
        /** As {@link Result#bytesAfter}. */
        long bytes();

        /** As {@link Result#lowShare}. */
        double lowShare();

        /** As {@link Result#error}. It is infinite if the outputs were not finite. */
        double error();
    }

    private PolicySearch(Layer model, List<Supplier<Tensor>> samples, SearchOptions options) {
        this.model = model;
        this.samples = samples;
        this.options = options;
    }

    /**
     * Starts a search that allows bf16, and no weight format.
     *
     * @param samples at least two, and like the inputs that the model will get
     * @param outputs runs the model on a sample, without opening an autocast scope
     */
    public static <S> PolicySearch of(Layer model, List<? extends S> samples, Function<? super S, Tensor> outputs) {
        if (samples.size() < 2) {
            throw new IllegalArgumentException(
                    "PolicySearch: got %d samples; pass at least 2, since some are held back to check on"
                            .formatted(samples.size()));
        }
        return new PolicySearch(
                model,
                samples.stream()
                        .<Supplier<Tensor>>map(sample -> () -> outputs.apply(sample))
                        .toList(),
                new SearchOptions(
                        List.of(DType.BF16), List.of(), false, null, USUAL_BUDGET, _ -> {}, Calibration.NONE));
    }

    /** As {@link #of(Layer, List, Function)}, for a model that is no layer, and so has no weights to narrow. */
    public static <S> PolicySearch of(List<? extends S> samples, Function<? super S, Tensor> outputs) {
        return of(Activation.of(UnaryOperator.identity()), samples, outputs);
    }

    private PolicySearch with(SearchOptions changed) {
        return new PolicySearch(model, samples, changed);
    }

    /** Allows these precisions, of which a policy has one. The earlier wins a tie. With none, or {@code F32} alone, only weights are lowered. */
    public PolicySearch withPrecisions(DType... precisions) {
        Stream.of(precisions).forEach(Policy.standard()::withPrecision);
        List<DType> low = Stream.of(precisions)
                .filter(dtype -> dtype != DType.F32)
                .distinct()
                .toList();
        return with(new SearchOptions(
                low,
                options.formats(),
                options.ofGradients(),
                options.measure(),
                options.budget(),
                options.progress(),
                options.calibration()));
    }

    /** Allows these formats for the weights of linear layers and embeddings. */
    public PolicySearch withWeights(ScaledFormat... formats) {
        List<ScaledFormat> distinct = List.of(formats).stream().distinct().toList();
        return with(new SearchOptions(
                options.precisions(),
                distinct,
                options.ofGradients(),
                options.measure(),
                options.budget(),
                options.progress(),
                options.calibration()));
    }

    /**
     * Compares the parameters' gradients in place of the outputs, for training. The function must then return the loss. It is
     * scaled in f16, and only frozen weights are narrowed. The search holds a copy of the gradients for each sample.
     */
    public PolicySearch comparingGradients() {
        return with(new SearchOptions(
                options.precisions(),
                options.formats(),
                true,
                options.measure(),
                options.budget(),
                options.progress(),
                options.calibration()));
    }

    /**
     * Holds the mean of your own measure over the samples to the tolerance, in place of the relative L2 error.
     *
     * @param measure takes the exact outputs and then the lowered ones, both in f32, and returns more the worse they agree;
     *     gradients come as one vector
     */
    public PolicySearch withMeasure(ToDoubleBiFunction<Tensor, Tensor> measure) {
        Objects.requireNonNull(measure, "PolicySearch.withMeasure: the measure is null");
        return with(new SearchOptions(
                options.precisions(),
                options.formats(),
                options.ofGradients(),
                measure,
                options.budget(),
                options.progress(),
                options.calibration()));
    }

    /** Limits how often the model runs on each sample, 500 times by default. With less, it measures layers in groups. */
    public PolicySearch withBudget(int runs) {
        if (runs < LEAST_BUDGET) {
            throw new IllegalArgumentException(
                    "PolicySearch: the budget is %d runs; allow %d or more".formatted(runs, LEAST_BUDGET));
        }
        return with(new SearchOptions(
                options.precisions(),
                options.formats(),
                options.ofGradients(),
                options.measure(),
                runs,
                options.progress(),
                options.calibration()));
    }

    /** Tells the number of runs so far after each of them. */
    public PolicySearch withProgress(IntConsumer progress) {
        return with(new SearchOptions(
                options.precisions(),
                options.formats(),
                options.ofGradients(),
                options.measure(),
                options.budget(),
                progress,
                options.calibration()));
    }

    /** Narrows the weights as {@link Policy#applyTo(Layer, Calibration)} does. The result then holds for a model that is narrowed so. */
    public PolicySearch withCalibration(Calibration calibration) {
        Objects.requireNonNull(calibration, "PolicySearch.withCalibration: the calibration is null");
        return with(new SearchOptions(
                options.precisions(),
                options.formats(),
                options.ofGradients(),
                options.measure(),
                options.budget(),
                options.progress(),
                calibration));
    }

    /** Runs the search. A tolerance of 0.01 allows a relative error of 1%. */
    public Result within(double tolerance) {
        if (!(tolerance >= 0 && Double.isFinite(tolerance))) {
            throw new IllegalArgumentException(
                    "PolicySearch: the tolerance is %s; pass 0 or more, such as 0.01".formatted(tolerance));
        } else if (options.precisions().isEmpty() && options.formats().isEmpty()) {
            throw new IllegalArgumentException(
                    "PolicySearch: nothing may be lowered; allow BF16, F16, I8 or a format for the weights");
        }
        try (var _ = MemoryScope.open();
                var _ = Autocast.to(DType.F32, Policy.standard());
                ModelRunner runner = new ModelRunner(model, samples, options.ofGradients())) {
            return new PrecisionComparison(runner, options, tolerance).run();
        }
    }
}
