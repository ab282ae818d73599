package dev.mezzo.amp.search;

import dev.mezzo.core.DType;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * One setting of all the choices.
 *
 * @param levels one for each choice, in their order
 * @param pinned the operations between the products that are kept wide
 */
record Mix(DType precision, List<Integer> levels, Set<OperationSite> pinned) {
    Mix with(int choice, int level) {
        return with(List.of(new Step(choice, level)));
    }

    Mix with(List<Step> steps) {
        List<Integer> changed = new ArrayList<>(levels);
        steps.forEach(step -> changed.set(step.choice(), step.level()));
        return new Mix(precision, changed, pinned);
    }

    Mix pinning(OperationSite site, boolean pins) {
        Set<OperationSite> changed = new LinkedHashSet<>(pinned);
        var _ = pins ? changed.add(site) : changed.remove(site);
        return new Mix(precision, levels, changed);
    }

    /** A choice, by its index, at a level. */
    record Step(int choice, int level) {}
}
