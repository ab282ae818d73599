package dev.mezzo.tensor.internal.hooks;

import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Copies named tensors, all or none. */
public final class States {
    private States() {}

    public static void copy(Map<String, Tensor> from, Map<String, Tensor> to) {
        List<String> problems = new ArrayList<>();
        List<Runnable> copies = new ArrayList<>();
        to.forEach((name, target) -> {
            Tensor given = from.get(name);
            if (given == null) {
                problems.add("missing " + name);
            } else if (!given.shape().equals(target.shape())) {
                problems.add("%s has shape %s, not %s".formatted(name, given.shape(), target.shape()));
            } else {
                Tensor source = given.detach();
                copies.add(() -> target.copyInPlace(source));
            }
        });
        from.keySet().stream().filter(name -> !to.containsKey(name)).forEach(name -> problems.add("extra " + name));
        if (!problems.isEmpty()) {
            throw new IllegalArgumentException("loadState: the state does not fit (%s); load one of the same structure"
                    .formatted(String.join("; ", problems)));
        }
        try (var _ = Autograd.off()) {
            copies.forEach(Runnable::run);
        }
    }
}
