package dev.mezzo.nn;

import dev.mezzo.core.Shape;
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
import java.util.stream.Stream;

/**
 * Moves parameters against their gradients, in one pass over each. For one thread at a time. For a rule of your own,
 * extend {@link CustomOptimizer}.
 *
 * <p>State is kept in f32, or f64 beside f64. A bf16 or f16 parameter also keeps what rounding it lost, in bf16, and
 * adds that to its next step, so that steps smaller than its precision still count. No step leaves a parameter or its
 * state infinite or NaN.
 */
public abstract class Optimizer implements Stateful {
    /** One bad batch is skipped; this many in a row mean that the model no longer learns. */
    private static final int PATIENCE = 10;

    private final List<ParameterGroup> groups = new ArrayList<>();
    private final Map<Tensor, Slot> slots = new LinkedHashMap<>();
    private OptionalLong roundingSeed = OptionalLong.empty();
    private Schedule schedule = Schedule.constant();
    private boolean narrowAverages;
    private long steps;
    private long skippedSteps;
    private long skippedInARow;

    Optimizer(List<Tensor> parameters, double learningRate, double weightDecay) {
        add(new ParameterGroup(parameters, learningRate, weightDecay));
    }

    /** Returns the tensors that the rule keeps for a parameter of the given shape, by name. */
    abstract Map<String, Shape> stateShapes(Shape parameter);

    /** Takes a parameter's {@code step}th step, counted from 1, and tells whether it could. */
    abstract boolean update(Stepper stepper, long step, double learningRate, double weightDecay);

    static Map<String, Shape> alike(Shape parameter, String... names) {
        Map<String, Shape> shapes = new LinkedHashMap<>();
        Stream.of(names).forEach(name -> shapes.put(name, parameter));
        return shapes;
    }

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
        parameters.forEach(parameter -> slots.put(parameter, new Slot(this, parameter, group, slots.size())));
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

    final void narrowAverages(boolean narrow) {
        narrowAverages = narrow;
        slots.values().forEach(Slot::convertAverages);
    }

    final boolean hasNarrowAverages() {
        return narrowAverages;
    }

    OptionalLong roundingSeed() {
        return roundingSeed;
    }

    /** Returns how many steps have been taken. */
    public final long steps() {
        return steps;
    }

    /** Returns how many times {@link #step} has declined to step since this optimizer was made. */
    public final long skippedSteps() {
        return skippedSteps;
    }

    /**
     * Updates each parameter that has a gradient, or none if any gradient is infinite or NaN.
     *
     * @throws ArithmeticException from the tenth skipped step in a row on
     */
    public final void step() {
        double factor = requireNonNegative("the schedule's factor", schedule.factor(steps));
        if (slots.keySet().stream().noneMatch(Leaves::hasBrokenGradient) && updateAll(factor)) {
            skippedInARow = 0;
            return;
        }
        skippedSteps++;
        if (++skippedInARow >= PATIENCE) {
            throw new ArithmeticException(
                    ("step: gradients or their updates were not finite %d times in a row; call zeroGrad()"
                                    + " after every step, and run one step in Trace.withChecks() to find the operation at fault")
                            .formatted(skippedInARow));
        }
    }

    private boolean updateAll(double factor) {
        try (var _ = MemoryScope.open()) {
            // Whatever can fail, a freed parameter or memory for the state, does so before any parameter changes.
            Map<Slot, Stepper> steppers = new LinkedHashMap<>();
            for (Slot slot : slots.values()) {
                Tensor gradient = slot.parameter.grad();
                if (gradient != null) {
                    steppers.put(slot, slot.stepper(gradient));
                }
            }
            boolean all = true;
            for (Map.Entry<Slot, Stepper> each : steppers.entrySet()) {
                Slot slot = each.getKey();
                boolean taken = update(
                        each.getValue(), slot.steps + 1, factor * slot.group.learningRate(), slot.group.weightDecay());
                slot.steps += taken ? 1 : 0;
                all &= taken;
            }
            steps++;
            return all;
        }
    }

    /** Frees the parameters' gradients. */
    public final void zeroGrad() {
        slots.keySet().forEach(Tensor::zeroGrad);
    }

    /** Frees the optimizer's own state now; do not step it again. The parameters live on. */
    public final void free() {
        slots.values().forEach(Slot::free);
    }

    /**
     * Returns the step counts and each parameter's state, named by its position; a checkpoint that also holds the
     * parameter files them under its name. A frozen parameter that was never stepped has only its count. Settings are not
     * part of the state.
     */
    @Override
    public final Map<String, Tensor> state() {
        Map<String, Tensor> state = new LinkedHashMap<>();
        state.put("steps", Tensor.scalar(steps));
        slots.values().forEach(slot -> slot.addStateTo(state));
        return state;
    }

    /** Takes over a state, which may come from a run in another precision, or one in which other parameters were frozen. */
    @Override
    public final void loadState(Map<String, Tensor> state) {
        try (var _ = MemoryScope.open()) {
            state.forEach(Optimizer::requireCount);
            Map<String, Tensor> given = new LinkedHashMap<>(state);
            Tensor count = Tensor.scalar(0L);
            Map<String, Tensor> targets = new LinkedHashMap<>(Map.of("steps", count));
            List<Runnable> adoptions = slots.values().stream()
                    .map(slot -> slot.prepareLoad(given, targets))
                    .toList();
            States.copy(given, targets);
            steps = count.toLongArray()[0];
            adoptions.forEach(Runnable::run);
        }
    }

    private static void requireCount(String name, Tensor value) {
        if ((name.equals("steps") || name.endsWith(".step")) && value.rank() == 0 && !(value.item() >= 0)) {
            throw new IllegalArgumentException(
                    "loadState: the count %s is %s; load an optimizer's state".formatted(name, value.item()));
        }
    }

    static double requireNonNegative(String what, double value) {
        if (!(value >= 0 && Double.isFinite(value))) {
            throw new IllegalArgumentException(
                    "optimizer: %s is %s; pass a finite value of 0 or more".formatted(what, value));
        }
        return value;
    }
}
