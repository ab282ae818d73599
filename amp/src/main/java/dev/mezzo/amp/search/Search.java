package dev.mezzo.amp.search;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.ScaledFormat;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.BinaryOperator;

/** Runs a descent in each precision, and reports the one that gains the most. */
final class Search {
    private final Aim aim;
    private final double tolerance;
    private final Trials trials;
    private final Board board;

    Search(Subject subject, Aim aim, double tolerance) {
        this.aim = aim;
        this.tolerance = tolerance;
        this.trials = new Trials(subject, aim);
        this.board = trials.board;
    }

    PolicySearch.Result run() {
        List<DType> precisions = aim.precisions().isEmpty() ? List.of(DType.F32) : aim.precisions();
        List<Descent> descents = new ArrayList<>();
        for (DType precision : precisions) {
            int share = (aim.budget() - trials.runs()) / (precisions.size() - descents.size());
            descents.add(new Descent(trials, precision, tolerance, trials.runs() + share));
        }
        Descent winner = descents.stream()
                .reduce(BinaryOperator.maxBy(Comparator.comparingDouble(descent -> board.gain(descent.best))))
                .orElseThrow();
        Mix mix = winner.best;
        return new Findings(
                board.gain(mix) > 0,
                board.policy(mix),
                tolerance,
                trials.score(mix).error(),
                trials.heldBack(mix).error(),
                board.lowShare(mix),
                board.bytes,
                board.bytes(mix),
                decisions(winner, precisions.get(descents.indexOf(winner))),
                winner.tried.stream()
                        .distinct()
                        .<PolicySearch.Trial>map(each -> new Findings.Point(
                                board.bytes(each),
                                board.lowShare(each),
                                trials.score(each).error()))
                        .toList(),
                trials.runs());
    }

    private List<PolicySearch.Decision> decisions(Descent descent, DType precision) {
        List<PolicySearch.Decision> decisions = new ArrayList<>();
        for (int i = 0; i < board.knobs.size(); i++) {
            Knob knob = board.knobs.get(i);
            int level = descent.best.levels().get(i);
            Optional<String> exception =
                    level == knob.lowest() ? Optional.empty() : Optional.of(reason(descent, i, level + 1, precision));
            decisions.add(new Findings.Verdict(
                    knob.layer(),
                    knob instanceof Knob.Product product ? product.site().operation() : "weight",
                    name(knob, level, precision),
                    Math.sqrt(descent.sensitivities.square(i, knob.lowest())),
                    exception));
        }
        for (Site site : descent.best.pinned()) {
            decisions.add(new Findings.Verdict(
                    site.layer(), site.operation(), "f32", Double.NaN, Optional.ofNullable(descent.blamed.get(site))));
        }
        if (!aim.formats().isEmpty()) {
            board.survey.obstacles.forEach((weight, obstacle) -> decisions.add(new Findings.Verdict(
                    weight.layers().keySet().iterator().next(), "weight", "wide", Double.NaN, Optional.of(obstacle))));
        }
        return List.copyOf(decisions);
    }

    private static String name(Knob knob, int level, DType precision) {
        return knob instanceof Knob.Weight weight
                ? weight.format(level).map(ScaledFormat::toString).orElse("wide")
                : (level == 0 ? DType.F32 : precision).name().toLowerCase(Locale.ROOT);
    }

    /** Tells why a knob is not at a level. */
    private String reason(Descent descent, int index, int level, DType precision) {
        Knob knob = board.knobs.get(index);
        String finding = knob instanceof Knob.Product product ? descent.blamed.get(product.site()) : null;
        double error = Math.sqrt(descent.sensitivities.square(index, level));
        String lower = name(knob, level, precision);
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
                100 * (board.gain(index, level) - board.gain(index, level - 1)),
                knob instanceof Knob.Product ? "multiply-adds" : "bytes");
    }
}
