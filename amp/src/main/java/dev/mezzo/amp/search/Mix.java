package dev.mezzo.amp.search;

import dev.mezzo.core.DType;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * One setting of all the knobs.
 *
 * @param levels one for each knob, in their order
 * @param pinned the operations between the products that are kept wide
 */
record Mix(DType precision, List<Integer> levels, Set<Site> pinned) {
    Mix with(int knob, int level) {
        return with(List.of(new Step(knob, level)));
    }

    Mix with(List<Step> steps) {
        List<Integer> changed = new ArrayList<>(levels);
        steps.forEach(step -> changed.set(step.knob(), step.level()));
        return new Mix(precision, changed, pinned);
    }

    Mix pinning(Site site, boolean pins) {
        Set<Site> changed = new LinkedHashSet<>(pinned);
        var _ = pins ? changed.add(site) : changed.remove(site);
        return new Mix(precision, levels, changed);
    }

    /** A knob, by its index, at a level. */
    record Step(int knob, int level) {}
}
