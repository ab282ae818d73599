package dev.mezzo.nn;

import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.NarrowAverages;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Converts Adam's averages of one parameter between 32 and 8 bits, in a map from names to tensors. */
final class Averages {
    static final List<String> WIDE = List.of("exp_avg", "exp_avg_sq");

    private Averages() {}

    /** Replaces the entries of the other form, if they are all there and have the parameter's shape, and returns them. */
    static List<Tensor> convert(Map<String, Tensor> state, String prefix, Shape parameter, boolean narrow) {
        List<String> from = (narrow ? WIDE : NarrowAverages.NAMES)
                .stream().map(prefix::concat).toList();
        List<Tensor> old =
                from.stream().map(state::get).filter(Objects::nonNull).toList();
        if (old.size() < from.size()
                || !old.getFirst().shape().equals(parameter)
                || !old.get(old.size() / 2).shape().equals(parameter)) {
            return List.of();
        }
        List<Tensor> made = narrow ? NarrowAverages.narrowed(old.get(0), old.get(1)) : NarrowAverages.widened(old);
        from.forEach(state::remove);
        for (int i = 0; i < made.size(); i++) {
            state.put(prefix + (narrow ? NarrowAverages.NAMES : WIDE).get(i), made.get(i));
        }
        return old;
    }
}
