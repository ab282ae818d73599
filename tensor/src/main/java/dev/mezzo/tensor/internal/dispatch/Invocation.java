package dev.mezzo.tensor.internal.dispatch;

import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.autograd.GradientRule;
import dev.mezzo.tensor.internal.handle.Handle;
import dev.mezzo.tensor.internal.handle.Scope;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** One application of an operation: its arguments, and the gradient rules that its forward declares. */
public final class Invocation implements Operation.Call {
    private final Definition operation;
    private final Handle[] arguments;

    /** The arguments that need a gradient, or null if none does. */
    private final boolean @Nullable [] needed;

    private final List<GradientRule> rules;
    final List<Handle> saved;

    /** The arguments that some values hold the elements of. */
    final Map<Handle, Integer> copies;

    /** Whether autocast asks for a product in int8. */
    public final boolean inIntegers;

    /** How many leading arguments the forward has rounded to int8. */
    public int integerFactors;

    Invocation(Definition operation, Handle[] arguments, boolean @Nullable [] needed, boolean inIntegers) {
        this.inIntegers = inIntegers;
        this.operation = operation;
        this.arguments = arguments;
        this.needed = needed;
        this.copies = needed == null ? Map.of() : new HashMap<>(2);
        this.rules = needed == null ? List.of() : new ArrayList<>();
        this.saved = needed == null ? List.of() : new ArrayList<>();
    }

    @Override
    public Tensor argument(int index) {
        return arguments[checked(index)];
    }

    @Override
    public boolean needsGradient(int index) {
        int argument = checked(index);
        return needed != null && needed[argument];
    }

    @Override
    public void gradient(int index, UnaryOperator<Tensor> rule, Tensor... used) {
        if (needsGradient(index)) {
            declare((ofResults, out) -> out[index] = Scope.call(() -> rule.apply(ofResults.getFirst())), used);
        }
    }

    @Override
    public void gradients(Function<List<Tensor>, List<@Nullable Tensor>> rule, Tensor... used) {
        if (needed == null) {
            return;
        }
        declare(
                (ofResults, out) -> {
                    List<@Nullable Tensor> gradients = rule.apply(ofResults);
                    if (gradients.size() != out.length) {
                        throw new IllegalStateException("%s: the rule gave %d gradients for %d arguments; give one each"
                                .formatted(operation, gradients.size(), out.length));
                    }
                    Arrays.setAll(out, i -> gradients.get(i) == null ? out[i] : gradients.get(i));
                },
                used);
    }

    private void declare(GradientRule rule, Tensor[] used) {
        rules.add(rule);
        for (Tensor tensor : used) {
            saved.add(Handle.of(tensor));
        }
    }

    /** Notes that a saved value holds the elements of an argument, in another shape or dtype, and returns it. */
    public static Tensor holding(Operation.Call call, int argument, Tensor value) {
        if (call instanceof Invocation invocation && invocation.needed != null) {
            invocation.copies.put(Handle.of(value), argument);
        }
        return value;
    }

    List<GradientRule> rules() {
        return rules;
    }

    private int checked(int index) {
        if (index < 0 || index >= arguments.length) {
            throw new IllegalArgumentException(
                    "%s: there is no argument %d; ask for one of the %d that it was applied to"
                            .formatted(operation, index, arguments.length));
        }
        return index;
    }
}
