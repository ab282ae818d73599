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
record Assignment(DType precision, List<Integer> levels, Set<OperationSite> pinned) {
    Assignment with(int choice, int level) {
        return with(List.of(new Step(choice, level)));
    }

    Assignment with(List<Step> steps) {
        List<Integer> changed = new ArrayList<>(levels);
        steps.forEach(step -> changed.set(step.choice(), step.level()));
        return new Assignment(precision, changed, pinned);
    }

    Assignment pinning(OperationSite site, boolean pins) {
        Set<OperationSite> changed = new LinkedHashSet<>(pinned);
        var _ = pins ? changed.add(site) : changed.remove(site);
        return new Assignment(precision, levels, changed);
    }

    /** A choice, by its index, at a level. */
    record Step(int choice, int level) {}
}
