package dev.mezzo.nn;

import dev.mezzo.core.Shape;
import dev.mezzo.nn.internal.LateParameters;
import dev.mezzo.nn.internal.ParameterState;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.ParameterUpdate;
import dev.mezzo.tensor.spi.States;
import dev.mezzo.tensor.spi.Tensors;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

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

    private static final String RATE = "learning rate";

    private final List<ParameterGroup> groups = new ArrayList<>();
    private final Map<Tensor, ParameterState> states = new LinkedHashMap<>();
    private final LateParameters lateParameters = new LateParameters();

    @SuppressWarnings("this-escape") // The function is not called before the first step.
    private final ParameterState.Options options = new ParameterState.Options(this::stateShapes, this instanceof Adam);

    private @Nullable Schedule schedule;

    /** The settings as the run began, or null before it has. */
    private @Nullable Map<String, String> initialSettings;

    private boolean zeroedUnusedGradients;
    private boolean steppedSinceZeroing;
    private long steps;
    private long skippedSteps;
    private long skippedInARow;
    private double lastFactor = 1;

    Optimizer(List<Tensor> parameters, double learningRate, double weightDecay) {
        add(new ParameterGroup(parameters, learningRate, weightDecay));
    }

    /** Returns the tensors that the rule keeps for a parameter of the given shape, by name. */
    abstract Map<String, Shape> stateShapes(Shape parameter);

    /** Returns the settings of the rule, by name. */
    abstract Map<String, Object> ruleSettings();

    /** Returns what takes a parameter's {@code step}th step, counted from 1, or null if it would not be finite. */
    abstract @Nullable Runnable prepare(ParameterUpdate update, long step, double learningRate, double weightDecay);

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
                        .filter(parameter -> !states.containsKey(parameter))
                        .count()
                != parameters.size()) {
            throw new IllegalArgumentException("optimizer: a parameter is listed twice; put each in one group, once");
        }
        for (Tensor parameter : parameters) {
            Tensors.requireLeaf("optimizer", parameter);
            if (!parameter.dtype().isFloating() || parameter.dtype().byteSize() == 1) {
                throw new IllegalArgumentException("optimizer: a parameter of shape %s is %s; use F64, F32, F16 or BF16"
                        .formatted(parameter.shape(), parameter.dtype()));
            }
        }
        parameters.forEach(
                parameter -> states.put(parameter, new ParameterState(options, parameter, group, states.size())));
        lateParameters.add(parameters);
        groups.add(group);
    }

    /** Returns the groups, starting with that of the constructor's parameters. */
    public final List<ParameterGroup> groups() {
        return List.copyOf(groups);
    }

    /** Returns the parameters of all groups. */
    public final List<Tensor> parameters() {
        return List.copyOf(states.keySet());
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
        options.roundingSeed = OptionalLong.of(seed);
        states.values().forEach(ParameterState::followOptions);
    }

    final void quantizeAverages(boolean quantized) {
        options.quantized = quantized;
        states.values().forEach(ParameterState::followOptions);
    }

    /** Returns how many steps have been taken. */
    public final long steps() {
        return steps;
    }

    /** Returns how many steps have been skipped since this optimizer was made, by itself or by a loss scaler. */
    public final long skippedSteps() {
        return skippedSteps;
    }

    /**
     * Updates each parameter that has a gradient, or none if any gradient or update is infinite or NaN.
     *
     * @throws ArithmeticException from the tenth skipped step in a row on
     */
    public final void step() {
        if (!stepTogether(this) && skippedInARow >= PATIENCE) {
            throw new ArithmeticException(
                    ("step: gradients or their updates were not finite %d times in a row; call zeroGrad()"
                                    + " after every step, and run one step in Trace.withChecks() to find the operation at fault")
                            .formatted(skippedInARow));
        }
    }

    /** Steps all the optimizers, or none if any gradient or update is infinite or NaN. Tells whether they stepped. */
    public static boolean stepTogether(Optimizer... optimizers) {
        if (optimizers.length == 0 || Stream.of(optimizers).distinct().count() != optimizers.length) {
            throw new IllegalArgumentException("step: got no optimizer, or one twice; pass each once");
        }
        try (var _ = MemoryScope.open()) {
            // Whatever can fail, a freed parameter or memory for the state, does so before any parameter changes.
            List<Runnable> updates = new ArrayList<>();
            boolean finite = Stream.of(optimizers).allMatch(optimizer -> optimizer.prepareAll(updates));
            if (finite) {
                updates.forEach(Runnable::run);
            }
            Stream.of(optimizers).forEach(optimizer -> optimizer.count(finite));
            return finite;
        }
    }

    private boolean prepareAll(List<Runnable> updates) {
        double factor = schedule == null ? 1 : requireNonNegative("the schedule's factor", schedule.factor(steps));
        lastFactor = factor;
        lateParameters.requireNoneLearning();
        if (zeroedUnusedGradients && !hasGradients()) {
            throw new IllegalStateException(
                    "step: zeroGrad() has cleared the gradients before any step used them; call it after step(), or before backward()");
        }
        if (states.keySet().stream().anyMatch(Tensors::hasBrokenGradient)) {
            return false;
        }
        for (ParameterState state : states.values()) {
            Tensor gradient = state.parameter.grad();
            if (gradient != null) {
                Runnable update = prepare(
                        state.update(gradient),
                        state.steps + 1,
                        factor * state.group.learningRate(),
                        state.group.weightDecay());
                if (update == null) {
                    return false;
                }
                updates.add(update);
                updates.add(() -> state.steps++);
            }
        }
        return true;
    }

    private boolean hasGradients() {
        return states.keySet().stream().anyMatch(parameter -> parameter.grad() != null);
    }

    private void count(boolean stepped) {
        beginRun();
        steps += stepped ? 1 : 0;
        skippedSteps += stepped ? 0 : 1;
        skippedInARow = stepped ? 0 : skippedInARow + 1;
        steppedSinceZeroing = true;
        zeroedUnusedGradients = false;
    }

    /** Frees the parameters' gradients. */
    public final void zeroGrad() {
        try (var _ = MemoryScope.open()) {
            zeroedUnusedGradients |= !steppedSinceZeroing && hasGradients();
        }
        steppedSinceZeroing = false;
        states.keySet().forEach(Tensor::zeroGrad);
    }

    /** Frees the optimizer's own state now; do not step it again. The parameters live on. */
    public final void free() {
        states.values().forEach(ParameterState::free);
    }

    /**
     * Returns the step counts and each parameter's state, named by its position; a checkpoint that also holds the
     * parameter files them under its name. A frozen parameter that was never stepped has only its count.
     */
    @Override
    public final Map<String, Tensor> state() {
        Map<String, Tensor> state = new LinkedHashMap<>();
        state.put("steps", Tensor.scalar(steps));
        boolean ratesChanged = !settings().containsKey(RATE);
        states.values().forEach(each -> each.addStateTo(state, ratesChanged));
        return state;
    }

    /**
     * Returns the rule and its settings. One that the program has changed since the first step is left out, and if it is a
     * learning rate, it is part of the {@link #state} instead.
     */
    @Override
    public final Map<String, String> settings() {
        Map<String, String> settings = currentSettings();
        Map<String, String> initial = Objects.requireNonNullElse(initialSettings, Map.of());
        settings.entrySet()
                .removeIf(setting ->
                        !setting.getValue().equals(initial.getOrDefault(setting.getKey(), setting.getValue())));
        return settings;
    }

    private Map<String, String> currentSettings() {
        Map<String, String> settings = new TreeMap<>();
        ruleSettings().forEach((name, value) -> settings.put(name, value.toString()));
        settings.put("schedule", schedule == null ? "none" : "set");
        if (states.keySet().stream().anyMatch(parameter -> parameter.dtype().byteSize() == 2)) {
            settings.put(
                    "rounding",
                    options.roundingSeed.isPresent()
                            ? "stochastic with seed " + options.roundingSeed.getAsLong()
                            : "compensated");
        }
        settings.put(RATE, ofGroups(ParameterGroup::learningRate));
        settings.put("weight decay", ofGroups(ParameterGroup::weightDecay));
        return settings;
    }

    /** Sorted, since a resumed run may list its parameters in another order. */
    private String ofGroups(ToDoubleFunction<ParameterGroup> setting) {
        return groups.stream()
                .mapToDouble(setting)
                .distinct()
                .sorted()
                .mapToObj(Double::toString)
                .collect(Collectors.joining(" and "));
    }

    private void beginRun() {
        if (initialSettings == null) {
            initialSettings = currentSettings();
        }
    }

    /** Takes over a state, which may come from a run in another precision, or one in which other parameters were frozen. */
    @Override
    public final void loadState(Map<String, Tensor> state) {
        try (var _ = MemoryScope.open()) {
            state.forEach(ParameterState::requireValid);
            Map<String, Tensor> given = new LinkedHashMap<>(state);
            Tensor count = Tensor.scalar(0L);
            Map<String, Tensor> targets = new LinkedHashMap<>(Map.of("steps", count));
            List<Runnable> adoptions = states.values().stream()
                    .map(each -> each.prepareLoad(given, targets))
                    .toList();
            States.copy(given, targets);
            beginRun();
            steps = count.toLongArray()[0];
            adoptions.forEach(Runnable::run);
        }
    }

    static double requireNonNegative(String what, double value) {
        if (!(value >= 0 && Double.isFinite(value))) {
            throw new IllegalArgumentException(
                    "optimizer: %s is %s; pass a finite value of 0 or more".formatted(what, value));
        }
        return value;
    }

    /** Returns the first group's learning rate, times the schedule's factor at the latest step, if there was one. */
    public final double lastLearningRate() {
        return lastFactor * groups.getFirst().learningRate();
    }
}
