package dev.mezzo.amp.search;

import dev.mezzo.amp.Trace;
import dev.mezzo.core.DType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The search in one precision. It keeps wide what a trace blames between the products, ranks the choices, lowers as many from
 * the top of that list as fit, and then tries the others one by one.
 */
final class GreedySearch {
    /** The search aims below the tolerance, so that other inputs stay within it. */
    private static final double MARGIN = 0.9;

    /** How many steps may be tried in vain, one by one. */
    private static final int MOST_FAILURES = 16;

    private final Trials trials;
    private final SearchSpace space;
    private final double tolerance;
    private final int lastRun;

    /** What the trace said of the operations that it blamed. */
    final Map<OperationSite, String> blamed = new LinkedHashMap<>();

    final List<Assignment> tried = new ArrayList<>();
    final Sensitivities sensitivities;
    final Assignment best;

    /** @param lastRun the count of runs at which to stop */
    GreedySearch(Trials trials, DType precision, double tolerance, int lastRun) {
        this.trials = trials;
        this.space = trials.space;
        this.tolerance = tolerance;
        this.lastRun = lastRun;
        Assignment wide =
                precision == DType.F32 ? space.wide(precision) : withPins(precision, trials.runs() + left() / 4);
        int forLowering = Math.min(
                left() / 2, 3 * (Integer.SIZE - Integer.numberOfLeadingZeros(space.choices.size())) + MOST_FAILURES);
        this.sensitivities = new Sensitivities(trials, wide, lastRun - forLowering);
        this.best = space.plain(checked(wide, sensitivities.ranking()));
    }

    private int left() {
        return lastRun - trials.runs();
    }

    /** All is NaN after an overflow, so each trace shows only the first. Products are raised only to see past them. */
    private Assignment withPins(DType precision, int lastTrace) {
        Assignment wide = space.wide(precision);
        Map<OperationSite, Integer> products = new HashMap<>();
        for (int i = 0; i < space.choices.size(); i++) {
            if (space.choices.get(i) instanceof PrecisionChoice.Product product) {
                products.put(product.site(), i);
            }
        }
        Assignment traced = wide.with(products.values().stream()
                .map(choice -> new Assignment.Step(choice, 1))
                .toList());
        for (boolean news = true; news && trials.runs() + 2 <= lastTrace; ) {
            Trace trace = trials.trace(traced, trials.score(traced).worstSample());
            news = false;
            for (Trace.Culprit culprit : Stream.concat(trace.culprit().stream(), trace.quietLosses().stream())
                    .toList()) {
                Optional<OperationSite> site = siteOf(culprit);
                String finding = culprit.finding().replaceFirst(";.*", "");
                if (site.isPresent() && blamed.putIfAbsent(site.get(), "it " + finding) == null) {
                    Integer choice = products.get(site.get());
                    traced = choice == null ? traced.pinning(site.get(), true) : traced.with(choice, 0);
                    news = true;
                }
            }
        }
        return new Assignment(precision, wide.levels(), traced.pinned());
    }

    private Optional<OperationSite> siteOf(Trace.Culprit culprit) {
        return space.survey.multiplyAdds.keySet().stream()
                .filter(site -> culprit.override().isPresent()
                        && site.operation().name().equals(culprit.operation())
                        && site.layer().equals(culprit.layer()))
                .findFirst();
    }

    /** If the samples that were held back do not bear a mix out, aims lower by as much. */
    private Assignment checked(Assignment wide, List<Assignment.Step> ranking) {
        double target = MARGIN * tolerance;
        while (left() >= 2) {
            int reserve = Math.max(1, left() / 4);
            Assignment mix = withoutNeedlessPins(
                    filled(longestFit(wide, ranking, target, 1), ranking, target, reserve), target, reserve);
            double heldBack = trials.heldBack(mix).error();
            if (heldBack <= tolerance) {
                return mix;
            }
            double reached = Math.min(target, trials.score(mix).error());
            if (reached <= 0) {
                break;
            }
            target = reached * MARGIN * Math.max(tolerance / heldBack, 0.25);
        }
        return wide;
    }

    private boolean fits(Assignment mix, double target) {
        tried.add(mix);
        return trials.score(mix).error() <= target;
    }

    private Assignment longestFit(Assignment wide, List<Assignment.Step> ranking, double target, int reserve) {
        int fitting = 0;
        int failing = ranking.size() + 1;
        for (int length = ranking.size(); failing - fitting > 1 && left() > reserve; length = (fitting + failing) / 2) {
            if (fits(wide.with(ranking.subList(0, length)), target)) {
                fitting = length;
            } else {
                failing = length;
            }
        }
        return wide.with(ranking.subList(0, fitting));
    }

    private Assignment filled(Assignment start, List<Assignment.Step> ranking, double target, int reserve) {
        Assignment mix = start;
        int failures = 0;
        for (Assignment.Step step : ranking) {
            int level = mix.levels().get(step.choice());
            if (failures < MOST_FAILURES && left() > reserve && step.level() > level && mayFit(mix, step, target)) {
                Assignment lower = mix.with(step.choice(), step.level());
                if (fits(lower, target)) {
                    mix = lower;
                } else {
                    failures++;
                }
            }
        }
        return mix;
    }

    /** The user's measure is taken to grow as the distance does. Errors can cancel a little, so a near miss is tried too. */
    private boolean mayFit(Assignment mix, Assignment.Step step, double target) {
        Trials.Score score = trials.score(mix);
        double added = sensitivities.square(step.choice(), step.level())
                - sensitivities.square(step.choice(), mix.levels().get(step.choice()));
        double distance = Math.sqrt(score.distance() * score.distance() + Math.max(added, 0));
        return score.distance() == 0 || score.error() * distance / score.distance() <= 1.02 * target;
    }

    private Assignment withoutNeedlessPins(Assignment start, double target, int reserve) {
        Assignment mix = start;
        for (OperationSite site : start.pinned()) {
            if (left() > reserve && fits(mix.pinning(site, false), target)) {
                mix = mix.pinning(site, false);
            }
        }
        return mix;
    }
}
