package dev.mezzo.amp.search;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Trace;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.IntStream;

/** Measures mixes against the model as it is, and counts the runs. No mix is measured twice. */
final class Trials {
    /** The exact outputs, the check that they repeat, and the survey. */
    private static final int FIRST_RUNS = 3;

    private static final int HELD_BACK_EVERY = 4;

    /**
     * How far a mix is from the model as it is.
     *
     * @param error what the tolerance holds for
     * @param distance the relative L2 error, which ranks the choices whatever the user's measure
     */
    record Score(double error, double distance, int worstSample) {}

    private final ModelRunner runner;
    private final SearchOptions options;
    private final List<Tensor> exact;
    private final double[] squaredSizes;
    private final List<Integer> searched = new ArrayList<>();
    private final List<Integer> heldBack = new ArrayList<>();
    private final Map<Assignment, Score> scores = new HashMap<>();
    private final Map<Assignment, Score> checks = new HashMap<>();
    final SearchSpace space;
    private int runs = FIRST_RUNS;

    Trials(ModelRunner runner, SearchOptions options) {
        this.runner = runner;
        this.options = options;
        int count = runner.samples();
        for (int i = 0; i < count; i++) {
            ((i + 1) % Math.min(HELD_BACK_EVERY, count) == 0 ? heldBack : searched).add(i);
        }
        exact = IntStream.range(0, count).mapToObj(runner::run).toList();
        squaredSizes = exact.stream().mapToDouble(Trials::squaredSize).toArray();
        for (int i = 0; i < count; i++) {
            if (exact.get(i).isNaN().any().item() != 0) {
                throw new IllegalArgumentException(
                        "PolicySearch: sample %d gives NaN before anything is lowered; find the cause with Trace.withChecks()"
                                .formatted(i));
            }
        }
        if (measure(searched).distance() != 0) {
            throw new IllegalArgumentException(
                    "PolicySearch: the model gives two results for one sample; draw any random numbers from a generator that is seeded inside the function");
        }
        CostSurvey survey = new CostSurvey(runner);
        survey.take();
        space = new SearchSpace(survey, options);
        options.progress().accept(runs);
    }

    private static double squaredSize(Tensor outputs) {
        try (var _ = MemoryScope.open()) {
            return Math.pow(
                    outputs.maskedFill(outputs.isFinite().logicalNot(), 0)
                            .norm()
                            .item(),
                    2);
        }
    }

    int runs() {
        return runs;
    }

    Score score(Assignment mix) {
        return remembered(scores, mix, searched);
    }

    Score heldBack(Assignment mix) {
        return remembered(checks, mix, heldBack);
    }

    private Score remembered(Map<Assignment, Score> known, Assignment mix, List<Integer> samples) {
        if (space.gain(mix) == 0) {
            return new Score(0, 0, samples.getFirst());
        }
        return known.computeIfAbsent(space.plain(mix), plain -> counted(plain, () -> measure(samples)));
    }

    /** Runs the forward pass of one sample in a trace with checks. */
    Trace trace(Assignment mix, int sample) {
        return counted(mix, () -> {
            Trace trace = Trace.withChecks();
            try (trace) {
                runner.forward(sample);
                return trace;
            } catch (ArithmeticException refusedOverflow) {
                return trace;
            }
        });
    }

    private <T> T counted(Assignment mix, Supplier<T> run) {
        T result = space.under(mix, run);
        options.progress().accept(++runs);
        return result;
    }

    private Score measure(List<Integer> samples) {
        double measured = 0;
        double squaredGap = 0;
        double squaredSize = 0;
        double worstGap = -1;
        int worst = samples.getFirst();
        ToDoubleBiFunction<Tensor, Tensor> own = options.measure();
        for (int sample : samples) {
            try (var _ = MemoryScope.open()) {
                Tensor wanted = exact.get(sample);
                Optional<Tensor> got =
                        attempt(sample).filter(tensor -> tensor.shape().equals(wanted.shape()));
                try (var _ = Autocast.off()) {
                    // An infinity that both have, as a masked logit is, is no error.
                    double gap = got.map(x -> x.sub(wanted)
                                    .maskedFill(x.eq(wanted), 0)
                                    .norm()
                                    .item())
                            .orElse(Double.NaN);
                    if (!Double.isFinite(gap)) {
                        return new Score(Double.POSITIVE_INFINITY, Double.POSITIVE_INFINITY, sample);
                    }
                    squaredGap += gap * gap;
                    squaredSize += squaredSizes[sample];
                    measured += own == null ? 0 : own.applyAsDouble(wanted, got.orElseThrow()) / samples.size();
                    if (gap > worstGap) {
                        worstGap = gap;
                        worst = sample;
                    }
                }
            }
        }
        double distance = squaredGap == 0 ? 0 : Math.sqrt(squaredGap / squaredSize);
        return new Score(
                own == null ? distance : Double.isNaN(measured) ? Double.POSITIVE_INFINITY : measured, distance, worst);
    }

    /** A model may refuse to go on from values that are not finite, as Mezzo's own do. */
    private Optional<Tensor> attempt(int sample) {
        try {
            return Optional.of(runner.run(sample));
        } catch (ArithmeticException overflow) {
            return Optional.empty();
        }
    }
}
