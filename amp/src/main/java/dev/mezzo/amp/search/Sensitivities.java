package dev.mezzo.amp.search;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Set;

/**
 * How much error each choice makes at each level when all others are wide. Small independent errors add as their squares, so
 * that is what is kept. If the runs are too few to measure each alone, the groups with the most error are halved until they end.
 */
final class Sensitivities {
    private final Trials trials;
    private final Assignment wide;
    private final Map<Assignment.Step, Double> squares = new HashMap<>();
    private final Set<Assignment.Step> measuredAlone = new HashSet<>();

    private record Group(List<Assignment.Step> steps, double square) {}

    /** @param lastRun the count of runs at which to stop */
    Sensitivities(Trials trials, Assignment wide, int lastRun) {
        this.trials = trials;
        this.wide = wide;
        Map<String, List<Assignment.Step>> kinds = new LinkedHashMap<>();
        List<PrecisionChoice> choices = trials.space.choices;
        for (int i = 0; i < choices.size(); i++) {
            for (int level = 1; level <= choices.get(i).lowest(); level++) {
                String kind = choices.get(i) instanceof PrecisionChoice.Weight weight
                        ? weight.format(level).toString()
                        : "";
                kinds.computeIfAbsent(kind, _ -> new ArrayList<>()).add(new Assignment.Step(i, level));
            }
        }
        if (trials.runs() + kinds.values().stream().mapToInt(List::size).sum() <= lastRun) {
            kinds.values().forEach(steps -> steps.forEach(step -> measure(List.of(step))));
        } else {
            halve(kinds.values(), lastRun);
        }
    }

    private void halve(Collection<List<Assignment.Step>> kinds, int lastRun) {
        PriorityQueue<Group> groups =
                new PriorityQueue<>(Comparator.comparingDouble(Group::square).reversed());
        kinds.stream().limit(Math.max(lastRun - trials.runs(), 0)).forEach(steps -> groups.add(measure(steps)));
        while (!groups.isEmpty() && trials.runs() + 2 <= lastRun) {
            List<Assignment.Step> steps = groups.remove().steps();
            if (steps.size() > 1) {
                groups.add(measure(steps.subList(0, steps.size() / 2)));
                groups.add(measure(steps.subList(steps.size() / 2, steps.size())));
            }
        }
    }

    private Group measure(List<Assignment.Step> steps) {
        double square = Math.pow(trials.score(wide.with(steps)).distance(), 2);
        steps.forEach(step -> squares.put(step, square / steps.size()));
        if (steps.size() == 1) {
            measuredAlone.add(steps.getFirst());
        }
        return new Group(steps, square);
    }

    double square(int choice, int level) {
        return level == 0 ? 0 : squares.getOrDefault(new Assignment.Step(choice, level), Double.POSITIVE_INFINITY);
    }

    boolean wasAlone(int choice, int level) {
        return measuredAlone.contains(new Assignment.Step(choice, level));
    }

    /** Returns every step worth taking, from the one that adds the least error for its gain to the one that adds the most. */
    List<Assignment.Step> ranking() {
        record Priced(Assignment.Step step, double price) {}
        List<Priced> all = new ArrayList<>();
        SearchSpace space = trials.space;
        for (int choice = 0; choice < space.choices.size(); choice++) {
            for (int from = 0; from >= 0; ) {
                Priced best = null;
                for (int to = from + 1; to <= space.choices.get(choice).lowest(); to++) {
                    double gain = space.gain(choice, to) - space.gain(choice, from);
                    double price = Math.max(square(choice, to) - square(choice, from), 0) / gain;
                    if (gain > 0 && Double.isFinite(price) && (best == null || price < best.price())) {
                        best = new Priced(new Assignment.Step(choice, to), price);
                    }
                }
                Optional.ofNullable(best).ifPresent(all::add);
                from = best == null ? -1 : best.step().level();
            }
        }
        return all.stream()
                .sorted(Comparator.comparingDouble(Priced::price))
                .map(Priced::step)
                .toList();
    }
}
