package dev.mezzo.testing;

import dev.mezzo.amp.Autocast;
import dev.mezzo.amp.Policy;
import dev.mezzo.amp.Rule;
import dev.mezzo.amp.Trace;
import dev.mezzo.core.DType;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Observer;
import dev.mezzo.tensor.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** One run of some code, with what each of its forward operations read and gave. */
record AutocastRun(Tensor result, List<Step> steps) {
    /** Which memory a tensor is in, and a hash of its values. */
    record Value(Object memory, int hash) {
        static List<Value> of(List<Tensor> tensors) {
            return tensors.stream()
                    .map(tensor -> new Value(Tensors.memoryOf(tensor), Arrays.hashCode(tensor.toDoubleArray())))
                    .toList();
        }

        static List<Integer> hashes(List<Value> values) {
            return values.stream().map(Value::hash).toList();
        }
    }

    /** One operation. Views and explicit casts have no rule. */
    record Step(String name, Optional<Rule> rule, List<DType> readAs, List<Value> arguments, List<Value> results) {}

    static AutocastRun of(Supplier<Tensor> code, DType dtype, Policy policy) {
        List<Step> seen = new ArrayList<>();
        // A trace knows the rules, and passes each event on to the observer outside it.
        try (var _ = Autocast.to(dtype, policy);
                var _ = Observer.CURRENT.set(event -> {
                    if (!event.backward()) {
                        seen.add(step(event));
                    }
                });
                var trace = Trace.open()) {
            Tensor result = code.get();
            List<Step> steps = new ArrayList<>();
            for (Trace.Entry entry : trace.entries()) {
                if (!entry.backward()) {
                    Step step = seen.get(steps.size());
                    steps.add(new Step(step.name, entry.rule(), step.readAs, step.arguments, step.results));
                }
            }
            return new AutocastRun(result, steps);
        }
    }

    private static Step step(Observer.Event event) {
        String name = event.operation().name() + (event.layer().isEmpty() ? "" : " in " + event.layer());
        return new Step(
                name,
                Optional.empty(),
                List.copyOf(event.readAs()),
                Value.of(event.inputs()),
                Value.of(event.results()));
    }

    /** Says how the first NEVER operation differs from its twin in a run without autocast, which followed another such run. */
    Optional<String> brokenNever(AutocastRun plain, AutocastRun earlier) {
        Map<String, List<Step>> own = byName(), twins = plain.byName();
        Map<String, Integer> counts = new HashMap<>();
        Set<Object> intact = plain.unchangedSince(earlier);
        for (Step step : steps) {
            int occurrence = counts.merge(step.name, 1, Integer::sum) - 1;
            List<Step> named = twins.getOrDefault(step.name, List.of());
            // Code that branches on values may run an operation more often, and then it has no twin.
            Optional<Step> twin =
                    named.size() == own.getOrDefault(step.name, List.of()).size()
                            ? Optional.of(named.get(occurrence))
                                    .filter(other -> other.arguments.size() == step.arguments.size())
                            : Optional.empty();
            if (step.rule.equals(Optional.of(Rule.NEVER))) {
                Optional<String> finding = twin.flatMap(other -> difference(step, other, intact));
                if (finding.isPresent()) {
                    return finding.map(text -> step.name + " has the rule NEVER, but " + text);
                }
            }
            boolean keeps = step.rule.isEmpty()
                    ? !step.arguments.isEmpty()
                            && step.arguments.stream().allMatch(value -> intact.contains(value.memory))
                    : twin.filter(other -> Value.hashes(other.results).equals(Value.hashes(step.results)))
                            .isPresent();
            for (Value value : step.results) {
                // A write in place may cover only a part of its memory, so it mends nothing.
                if (!keeps) {
                    intact.remove(value.memory);
                } else if (step.arguments.stream().noneMatch(argument -> argument.memory.equals(value.memory))) {
                    intact.add(value.memory);
                }
            }
        }
        return Optional.empty();
    }

    private static Optional<String> difference(Step step, Step twin, Set<Object> intact) {
        if (!step.readAs.equals(twin.readAs)) {
            return Optional.of(
                    "reads %s in place of %s; cast to a tensor's nominalDtype(), and not to its dtype() or that of autocast"
                            .formatted(step.readAs, twin.readAs));
        }
        for (int i = 0; i < step.arguments.size(); i++) {
            Value argument = step.arguments.get(i);
            // An operation in place shows its destination as it is afterwards.
            boolean written = step.results.stream().anyMatch(result -> result.memory.equals(argument.memory));
            if (!written && intact.contains(argument.memory) && argument.hash != twin.arguments.get(i).hash) {
                return Optional.of(
                        "its argument %d has lost bits in a cast that is made only under autocast".formatted(i));
            }
        }
        return Value.hashes(step.arguments).equals(Value.hashes(twin.arguments))
                        && !Value.hashes(step.results).equals(Value.hashes(twin.results))
                ? Optional.of("gives another result from the same arguments")
                : Optional.empty();
    }

    /** Returns the memory of inputs and parameters: what two runs both read, with the same values. */
    private Set<Object> unchangedSince(AutocastRun earlier) {
        Set<Value> before =
                earlier.steps.stream().flatMap(step -> step.arguments.stream()).collect(Collectors.toSet());
        List<Value> now =
                steps.stream().flatMap(step -> step.arguments.stream()).toList();
        Set<Object> memory = new HashSet<>(now.stream().map(Value::memory).toList());
        now.stream().filter(value -> !before.contains(value)).forEach(value -> memory.remove(value.memory));
        return memory;
    }

    private Map<String, List<Step>> byName() {
        return steps.stream().collect(Collectors.groupingBy(Step::name));
    }
}
