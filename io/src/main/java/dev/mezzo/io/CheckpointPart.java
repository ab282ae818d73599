package dev.mezzo.io;

import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.States;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.stream.Collectors;

/**
 * One named part of a checkpoint, with the names that its state has in the file. An optimizer has a group of entries
 * for each parameter, such as "3.step" and "3.exp_avg". Which of them exist depends on the precision and on what has
 * been frozen, so the optimizer itself judges them.
 *
 * @param groups for each such group, its prefix in the state and that in the file
 */
record CheckpointPart(String prefix, Stateful owner, Map<String, Tensor> state, Map<String, String> groups) {
    /** Files each group under its parameter's name, if {@code byName} and some part holds that parameter. */
    static List<CheckpointPart> all(Map<String, ? extends Stateful> parts, boolean byName) {
        List<CheckpointPart> all = new ArrayList<>();
        Map<Object, String> names = new HashMap<>();
        new TreeMap<String, Stateful>(parts).forEach((name, owner) -> {
            if (name.isEmpty() || name.contains(".")) {
                throw new IllegalArgumentException(
                        "Checkpoint: the part name '%s' is empty or has a dot; choose another".formatted(name));
            }
            all.add(new CheckpointPart(name + ".", owner, owner.state(), new HashMap<>()));
            // Of a tied parameter's names the least counts, which no order of registration changes.
            all.getLast()
                    .state
                    .forEach((entry, tensor) -> names.merge(
                            States.identity(tensor),
                            name + "." + entry,
                            BinaryOperator.minBy(Comparator.naturalOrder())));
        });
        all.forEach(part -> part.findGroups(byName ? names : Map.of()));
        return all;
    }

    private void findGroups(Map<Object, String> parameterNames) {
        state.forEach((name, tensor) -> {
            Tensor parameter = States.parameterOf(tensor);
            String group = groupOf(name);
            if (parameter != null && !group.isEmpty()) {
                String own = parameterNames.get(States.identity(parameter));
                groups.put(
                        group,
                        prefix + (own == null ? group : groupOf(group.substring(0, group.length() - 1)) + own + "."));
            }
        });
    }

    private static String groupOf(String name) {
        return name.substring(0, name.lastIndexOf('.') + 1);
    }

    String storedName(String name) {
        String group = groupOf(name);
        return groups.getOrDefault(group, prefix + group) + name.substring(group.length());
    }

    /** Takes out of a comparison the entries of each group that only one side has, unless the file lacks the whole group. */
    void leaveOutOptional(Set<String> stored, Set<String> wanted) {
        Set<String> present =
                stored.stream().map(CheckpointPart::groupOf).collect(Collectors.toCollection(HashSet::new));
        present.retainAll(new HashSet<>(groups.values()));
        stored.removeIf(name -> present.contains(groupOf(name)) && !wanted.contains(name));
        wanted.removeIf(name -> present.contains(groupOf(name)) && !stored.contains(name));
    }

    long numel() {
        return state.values().stream().mapToLong(Tensor::numel).sum();
    }

    void load(TensorFile source) throws IOException {
        Map<String, String> ownGroups = new HashMap<>();
        groups.forEach((own, stored) -> ownGroups.put(stored, own));
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> saved = new LinkedHashMap<>();
            for (String name : state.keySet()) {
                if (!groups.containsKey(groupOf(name))) {
                    saved.put(name, source.read(prefix + name));
                }
            }
            for (String name : source.names()) {
                String group = ownGroups.get(groupOf(name));
                if (group != null) {
                    saved.put(group + name.substring(groupOf(name).length()), source.read(name));
                }
            }
            owner.loadState(saved);
        }
    }
}
