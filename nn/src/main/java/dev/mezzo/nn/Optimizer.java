package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.Leaves;
import dev.mezzo.tensor.internal.hooks.States;
import dev.mezzo.tensor.internal.hooks.Stepper;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * Moves parameters against their gradients, in one pass over each. For one thread at a time. Only Mezzo
 * extends this class; write another rule with in-place operations inside {@code Autograd.off()}.
 *
 * <p>State is kept in f32, or f64 beside f64. A bf16 or f16 parameter also keeps what rounding it lost, in bf16, and
 * adds that to its next step, so that steps smaller than its precision still count.
 */
public abstract class Optimizer implements Stateful {
    private static final String RESIDUE = "residue";

    private final List<ParameterGroup> groups = new ArrayList<>();
    private final Map<Tensor, Slot> slots = new LinkedHashMap<>();
    private OptionalLong roundingSeed = OptionalLong.empty();
    private Schedule schedule = Schedule.constant();
    private long steps;

    Optimizer(List<Tensor> parameters, double learningRate, double weightDecay) {
        add(new ParameterGroup(parameters, learningRate, weightDecay));
    }

    /** Returns the names of the tensors that the rule keeps for each parameter. */
    abstract List<String> stateNames();

    /** Takes a parameter's {@code step}th step, counted from 1. */
    abstract void update(Stepper stepper, long step, double learningRate, double weightDecay);

    /** Adds parameters whose settings start as those of the first group, and returns their group. */
    public final ParameterGroup addGroup(List<Tensor> parameters) {
        ParameterGroup first = groups.getFirst();
        add(new ParameterGroup(parameters, first.learningRate(), first.weightDecay()));
        return groups.getLast();
    }

    private void add(ParameterGroup group) {
        List<Tensor> parameters = group.parameters();
        if (parameters.stream()
                        .distinct()
                        .filter(parameter -> !slots.containsKey(parameter))
                        .count()
                != parameters.size()) {
            throw new IllegalArgumentException("optimizer: a parameter is listed twice; put each in one group, once");
        }
        for (Tensor parameter : parameters) {
            Leaves.requireLearnable("optimizer", parameter);
            if (!parameter.dtype().isFloating() || parameter.dtype().byteSize() == 1) {
                throw new IllegalArgumentException("optimizer: a parameter of shape %s is %s; use F64, F32, F16 or BF16"
                        .formatted(parameter.shape(), parameter.dtype()));
            }
        }
        parameters.forEach(parameter -> slots.put(parameter, new Slot(parameter, group, slots.size())));
        groups.add(group);
    }

    /** Returns the groups, starting with that of the constructor's parameters. */
    public final List<ParameterGroup> groups() {
        return List.copyOf(groups);
    }

    /** Returns the parameters of all groups. */
    public final List<Tensor> parameters() {
        return List.copyOf(slots.keySet());
    }

    /** Sets the learning rate of every group. */
    public final void setLearningRate(double rate) {
        groups.forEach(group -> group.setLearningRate(rate));
    }

    /** Multiplies every group's learning rate by the schedule's factor for {@link #steps}. */
    public final void setSchedule(Schedule schedule) {
        this.schedule = Objects.requireNonNull(schedule, "setSchedule: the schedule is null");
    }

    /** Sets the weight decay of every group. */
    public final void setWeightDecay(double decay) {
        groups.forEach(group -> group.setWeightDecay(decay));
    }

    /** Rounds half-precision parameters stochastically, in place of keeping what rounding lost. It saves that memory. */
    public final void useStochasticRounding(long seed) {
        roundingSeed = OptionalLong.of(seed);
        slots.values().forEach(Slot::dropResidue);
    }

    /** Returns how many times {@link #step} has run. */
    public final long steps() {
        return steps;
    }

    /** Updates each parameter that has a gradient. */
    public final void step() {
        double factor = requireNonNegative("the schedule's factor", schedule.factor(steps));
        try (var _ = MemoryScope.open()) {
            // Whatever can fail, a freed parameter or memory for the state, does so before any parameter changes.
            Map<Slot, Stepper> steppers = new LinkedHashMap<>();
            for (Slot slot : slots.values()) {
                Tensor gradient = slot.parameter.grad();
                if (gradient != null) {
                    steppers.put(slot, slot.stepper(gradient));
                }
            }
            steppers.forEach((slot, stepper) ->
                    update(stepper, ++slot.steps, factor * slot.group.learningRate(), slot.group.weightDecay()));
            steps++;
        }
    }

    /** Frees the parameters' gradients. */
    public final void zeroGrad() {
        slots.keySet().forEach(Tensor::zeroGrad);
    }

    /** Frees the optimizer's own state now; do not step it again. The parameters live on. */
    public final void free() {
        slots.values().forEach(slot -> slot.tensors.values().forEach(Tensor::free));
    }

    /** Returns the step counts and each parameter's state, named by its position. Settings are not part of it. */
    @Override
    public final Map<String, Tensor> state() {
        Map<String, Tensor> state = new LinkedHashMap<>();
        state.put("steps", Tensor.scalar(steps));
        for (Slot slot : slots.values()) {
            state.put(slot.index + ".step", Tensor.scalar(slot.steps));
            slot.ruleState();
            slot.residue();
            slot.tensors.forEach((name, tensor) -> state.put(slot.index + "." + name, tensor.detach()));
        }
        return state;
    }

    @Override
    public final void loadState(Map<String, Tensor> state) {
        try (var _ = MemoryScope.open()) {
            state.forEach(Optimizer::requireCount);
            Map<String, Tensor> own = state();
            States.copy(state, own);
            steps = count(own, "steps");
            slots.values().forEach(slot -> slot.steps = count(own, slot.index + ".step"));
        }
    }

    private static void requireCount(String name, Tensor value) {
        if ((name.equals("steps") || name.endsWith(".step")) && value.rank() == 0 && !(value.item() >= 0)) {
            throw new IllegalArgumentException(
                    "loadState: the count %s is %s; load an optimizer's state".formatted(name, value.item()));
        }
    }

    private static long count(Map<String, Tensor> state, String name) {
        return Objects.requireNonNull(state.get(name)).toLongArray()[0];
    }

    static double requireNonNegative(String what, double value) {
        if (!(value >= 0 && Double.isFinite(value))) {
            throw new IllegalArgumentException(
                    "optimizer: %s is %s; pass a finite value of 0 or more".formatted(what, value));
        }
        return value;
    }

    /** What the optimizer keeps for one parameter. The tensors are made on first use, so frozen ones cost nothing. */
    private final class Slot {
        final Tensor parameter;
        final ParameterGroup group;
        final int index;
        final Map<String, Tensor> tensors = new LinkedHashMap<>();
        long steps;

        Slot(Tensor parameter, ParameterGroup group, int index) {
            this.parameter = parameter;
            this.group = group;
            this.index = index;
        }

        Stepper stepper(Tensor gradient) {
            Rounding rounding = Rounding.NEAREST_EVEN;
            if (isHalf() && roundingSeed.isPresent()) {
                // No two elements of any parameter, at any step, draw the same bits.
                long seed = roundingSeed.getAsLong() + ((long) index << 40);
                rounding = Rounding.stochastic(seed).startingAt(steps * parameter.numel());
            }
            return new Stepper(parameter, gradient, ruleState(), residue(), rounding);
        }

        List<Tensor> ruleState() {
            DType dtype = parameter.dtype() == DType.F64 ? DType.F64 : DType.F32;
            return stateNames().stream().map(name -> tensor(name, dtype)).toList();
        }

        @Nullable
        Tensor residue() {
            return isHalf() && roundingSeed.isEmpty() ? tensor(RESIDUE, DType.BF16) : null;
        }

        void dropResidue() {
            Tensor residue = tensors.remove(RESIDUE);
            if (residue != null) {
                residue.free();
            }
        }

        private boolean isHalf() {
            return parameter.dtype().byteSize() == 2;
        }

        private Tensor tensor(String name, DType dtype) {
            return tensors.computeIfAbsent(
                    name, _ -> Tensor.zeros(dtype, parameter.shape().toArray()).persist());
        }
    }
}
