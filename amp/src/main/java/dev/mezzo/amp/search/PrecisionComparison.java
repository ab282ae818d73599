package dev.mezzo.amp.search;

import dev.mezzo.amp.Policy;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Calibration;
import dev.mezzo.tensor.ScaledFormat;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.BinaryOperator;

/** Runs a descent in each precision, and reports the one that gains the most. */
final class PrecisionComparison {
    private final SearchOptions options;
    private final double tolerance;
    private final Trials trials;
    private final SearchSpace space;

    PrecisionComparison(ModelRunner runner, SearchOptions options, double tolerance) {
        this.options = options;
        this.tolerance = tolerance;
        this.trials = new Trials(runner, options);
        this.space = trials.space;
    }

    PolicySearch.Result run() {
        List<DType> precisions = options.precisions().isEmpty() ? List.of(DType.F32) : options.precisions();
        List<GreedySearch> descents = new ArrayList<>();
        for (DType precision : precisions) {
            int share = (options.budget() - trials.runs()) / (precisions.size() - descents.size());
            descents.add(new GreedySearch(trials, precision, tolerance, trials.runs() + share));
        }
        GreedySearch winner = descents.stream()
                .reduce(BinaryOperator.maxBy(Comparator.comparingDouble(descent -> space.gain(descent.best))))
                .orElseThrow();
        Assignment mix = winner.best;
        Policy policy = space.policy(mix);
        boolean calibrated = policy.narrowsWeights() && !options.calibration().equals(Calibration.NONE);
        return new SearchResult(
                space.gain(mix) > 0,
                calibrated ? policy.withCalibration() : policy,
                tolerance,
                trials.score(mix).error(),
                trials.heldBack(mix).error(),
                space.lowShare(mix),
                space.bytes,
                space.bytes(mix),
                decisions(winner, precisions.get(descents.indexOf(winner))),
                winner.tried.stream()
                        .distinct()
                        .<PolicySearch.Trial>map(each -> new SearchResult.Point(
                                space.bytes(each),
                                space.lowShare(each),
                                trials.score(each).error()))
                        .toList(),
                trials.runs());
    }

    private List<PolicySearch.Decision> decisions(GreedySearch descent, DType precision) {
        List<PolicySearch.Decision> decisions = new ArrayList<>();
        for (int i = 0; i < space.choices.size(); i++) {
            PrecisionChoice choice = space.choices.get(i);
            int level = descent.best.levels().get(i);
            Optional<String> exception =
                    level == choice.lowest() ? Optional.empty() : Optional.of(reason(descent, i, level + 1, precision));
            decisions.add(new SearchResult.Verdict(
                    choice.layer(),
                    choice instanceof PrecisionChoice.Product product
                            ? product.site().operation().name()
                            : "weight",
                    name(choice, level, precision),
                    Math.sqrt(descent.sensitivities.square(i, choice.lowest())),
                    exception));
        }
        for (OperationSite site : descent.best.pinned()) {
            decisions.add(new SearchResult.Verdict(
                    site.layer(),
                    site.operation().name(),
                    "f32",
                    Double.NaN,
                    Optional.ofNullable(descent.blamed.get(site))));
        }
        if (!options.formats().isEmpty()) {
            space.survey.obstacles.forEach((weight, obstacle) -> decisions.add(
                    new SearchResult.Verdict(weight.path(), "weight", "wide", Double.NaN, Optional.of(obstacle))));
        }
        return List.copyOf(decisions);
    }

    private static String name(PrecisionChoice choice, int level, DType precision) {
        return choice instanceof PrecisionChoice.Weight weight
                ? weight.format(level).map(ScaledFormat::toString).orElse("wide")
                : (level == 0 ? DType.F32 : precision).name().toLowerCase(Locale.ROOT);
    }

    /** Tells why a choice is not at a level. */
    private String reason(GreedySearch descent, int index, int level, DType precision) {
        PrecisionChoice choice = space.choices.get(index);
        String finding = choice instanceof PrecisionChoice.Product product ? descent.blamed.get(product.site()) : null;
        double error = Math.sqrt(descent.sensitivities.square(index, level));
        String lower = name(choice, level, precision);
        boolean alone = descent.sensitivities.wasAlone(index, level);
        if (finding != null) {
            return finding;
        } else if (!Double.isFinite(error)) {
            return alone
                    ? "in %s, the results are not finite".formatted(lower)
                    : "the budget was too small to show that %s is safe".formatted(lower);
        }
        return String.format(
                Locale.ROOT,
                "in %s, it %s an error of %.2g to save %.2g%% of the %s",
                lower,
                alone ? "alone makes" : "is in a group whose members each make",
                error,
                100 * (space.gain(index, level) - space.gain(index, level - 1)),
                choice instanceof PrecisionChoice.Product ? "multiply-adds" : "bytes");
    }
}
