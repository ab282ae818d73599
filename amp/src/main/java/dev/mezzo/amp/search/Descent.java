package dev.mezzo.amp.search;

import dev.mezzo.amp.Trace;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.internal.hooks.Operations;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The search in one precision. It keeps wide what a trace blames between the products, ranks the knobs, lowers as many from
 * the top of that list as fit, and then tries the others one by one.
 */
final class Descent {
    /** The search aims below the tolerance, so that other inputs stay within it. */
    private static final double MARGIN = 0.9;

    /** How many steps may be tried in vain, one by one. */
    private static final int MOST_FAILURES = 16;

    private final Trials trials;
    private final Board board;
    private final double tolerance;
    private final int lastRun;

    /** What the trace said of the operations that it blamed. */
    final Map<Site, String> blamed = new LinkedHashMap<>();

    final List<Mix> tried = new ArrayList<>();
    final Sensitivities sensitivities;
    final Mix best;

    /** @param lastRun the count of runs at which to stop */
    Descent(Trials trials, DType precision, double tolerance, int lastRun) {
        this.trials = trials;
        this.board = trials.board;
        this.tolerance = tolerance;
        this.lastRun = lastRun;
        Mix wide = precision == DType.F32 ? board.wide(precision) : withPins(precision, trials.runs() + left() / 4);
        int forLowering = Math.min(
                left() / 2, 3 * (Integer.SIZE - Integer.numberOfLeadingZeros(board.knobs.size())) + MOST_FAILURES);
        this.sensitivities = new Sensitivities(trials, wide, lastRun - forLowering);
        this.best = board.plain(checked(wide, sensitivities.ladder()));
    }

    private int left() {
        return lastRun - trials.runs();
    }

    /** All is NaN after an overflow, so each trace shows only the first. Products are raised only to see past them. */
    private Mix withPins(DType precision, int lastTrace) {
        Mix wide = board.wide(precision);
        Map<Site, Integer> products = new HashMap<>();
        for (int i = 0; i < board.knobs.size(); i++) {
            if (board.knobs.get(i) instanceof Knob.Product product) {
                products.put(product.site(), i);
            }
        }
        Mix traced = wide.with(
                products.values().stream().map(knob -> new Mix.Step(knob, 1)).toList());
        for (boolean news = true; news && trials.runs() + 2 <= lastTrace; ) {
            Trace trace = trials.trace(traced, trials.score(traced).worstSample());
            news = false;
            for (Trace.Culprit culprit : Stream.concat(trace.culprit().stream(), trace.quietLosses().stream())
                    .toList()) {
                Optional<Site> site = siteOf(culprit);
                String finding = culprit.finding().replaceFirst(";.*", "");
                if (site.isPresent() && blamed.putIfAbsent(site.get(), "it " + finding) == null) {
                    Integer knob = products.get(site.get());
                    traced = knob == null ? traced.pinning(site.get(), true) : traced.with(knob, 0);
                    news = true;
                }
            }
        }
        return new Mix(precision, wide.levels(), traced.pinned());
    }

    private Optional<Site> siteOf(Trace.Culprit culprit) {
        return Stream.of(Operations.ownLabel(culprit.operation()), culprit.operation())
                .map(label -> new Site(label, culprit.layer()))
                .filter(site -> culprit.override().isPresent() && board.survey.multiplyAdds.containsKey(site))
                .findFirst();
    }

    /** If the samples that were held back do not bear a mix out, aims lower by as much. */
    private Mix checked(Mix wide, List<Mix.Step> ladder) {
        double target = MARGIN * tolerance;
        while (left() >= 2) {
            int reserve = Math.max(1, left() / 4);
            Mix mix = withoutNeedlessPins(
                    filled(longestFit(wide, ladder, target, 1), ladder, target, reserve), target, reserve);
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

    private boolean fits(Mix mix, double target) {
        tried.add(mix);
        return trials.score(mix).error() <= target;
    }

    private Mix longestFit(Mix wide, List<Mix.Step> ladder, double target, int reserve) {
        int fitting = 0;
        int failing = ladder.size() + 1;
        for (int length = ladder.size(); failing - fitting > 1 && left() > reserve; length = (fitting + failing) / 2) {
            if (fits(wide.with(ladder.subList(0, length)), target)) {
                fitting = length;
            } else {
                failing = length;
            }
        }
        return wide.with(ladder.subList(0, fitting));
    }

    private Mix filled(Mix start, List<Mix.Step> ladder, double target, int reserve) {
        Mix mix = start;
        int failures = 0;
        for (Mix.Step step : ladder) {
            int level = mix.levels().get(step.knob());
            if (failures < MOST_FAILURES && left() > reserve && step.level() > level && mayFit(mix, step, target)) {
                Mix lower = mix.with(step.knob(), step.level());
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
    private boolean mayFit(Mix mix, Mix.Step step, double target) {
        Trials.Score score = trials.score(mix);
        double added = sensitivities.square(step.knob(), step.level())
                - sensitivities.square(step.knob(), mix.levels().get(step.knob()));
        double distance = Math.sqrt(score.distance() * score.distance() + Math.max(added, 0));
        return score.distance() == 0 || score.error() * distance / score.distance() <= 1.02 * target;
    }

    private Mix withoutNeedlessPins(Mix start, double target, int reserve) {
        Mix mix = start;
        for (Site site : start.pinned()) {
            if (left() > reserve && fits(mix.pinning(site, false), target)) {
                mix = mix.pinning(site, false);
            }
        }
        return mix;
    }
}
