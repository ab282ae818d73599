package dev.mezzo.nn;

import dev.mezzo.core.Shape;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.Interceptors;
import dev.mezzo.tensor.internal.hooks.Leaves;
import dev.mezzo.tensor.internal.hooks.Stepper;
import dev.mezzo.tensor.internal.intercept.Recaster;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * The base of your own optimizers. You write the rule for one parameter, in f32, and get all that the built-in ones
 * have: groups, schedules, half-precision parameters, the loss scaler and checkpoints.
 *
 * {@snippet :
 * final class Adagrad extends CustomOptimizer {
 *     Adagrad(List<Tensor> parameters, double learningRate) {
 *         super(parameters, learningRate, List.of("sum"));
 *     }
 *
 *     protected void update(Step step) {
 *         Tensor sum = step.state("sum").addInPlace(step.gradient().pow(2));
 *         step.weight().addInPlace(step.gradient().div(sum.sqrt().add(1e-10)), -step.learningRate());
 *     }
 * }
 * }
 */
public abstract class CustomOptimizer extends Optimizer {
    private final List<String> stateNames;

    /** One step of one parameter. Its tensors are copies in f32, or f64 beside f64, which the rule changes in place. */
    public sealed interface Step permits Copies {
        /** Returns the parameter's values, to be moved. */
        Tensor weight();

        /** Returns the gradient, which is finite and carries no loss scale. */
        Tensor gradient();

        /** Returns one of the tensors kept for this parameter. It starts as zeros. */
        Tensor state(String name);

        /** Returns which of this parameter's steps this is, counted from 1. */
        long count();

        /** Returns the rate of the parameter's group, times the schedule's factor. */
        double learningRate();

        /** Returns the weight decay of the parameter's group, which starts as 0. It is for the rule to apply. */
        double weightDecay();
    }

    private record Copies(
            Tensor weight,
            Tensor gradient,
            Map<String, Tensor> states,
            long count,
            double learningRate,
            double weightDecay)
            implements Step {
        @Override
        public Tensor state(String name) {
            Tensor state = states.get(name);
            if (state == null) {
                throw new IllegalArgumentException(
                        "state: there is none named '%s'; use one of %s, or add it to those of the constructor"
                                .formatted(name, states.keySet()));
            }
            return state;
        }
    }

    /** Optimizes the given parameters, keeping a tensor under each of these names for each. */
    protected CustomOptimizer(List<Tensor> parameters, double learningRate, List<String> stateNames) {
        super(parameters, learningRate, 0);
        this.stateNames = List.copyOf(stateNames);
        for (String name : stateNames) {
            if (name.isEmpty()
                    || name.contains(".")
                    || Slot.RESERVED_NAMES.contains(name)
                    || Collections.frequency(stateNames, name) > 1) {
                throw new IllegalArgumentException(
                        "optimizer: the state name '%s' is empty, has a dot, is listed twice or is one of %s; choose another"
                                .formatted(name, new TreeSet<>(Slot.RESERVED_NAMES)));
            }
        }
    }

    /**
     * Changes the step's weight and state in place. It runs inside {@link Fusion#run}, with recording and autocast off.
     * If it leaves a value that is not finite, this parameter stays as it was, and the step counts as skipped.
     */
    protected abstract void update(Step step);

    /** Returns the shape of one of the tensors kept for a parameter. Unless overridden, it is the parameter's. */
    protected Shape stateShape(String name, Shape parameter) {
        return parameter;
    }

    @Override
    final Map<String, Shape> stateShapes(Shape parameter) {
        Map<String, Shape> shapes = new LinkedHashMap<>();
        stateNames.forEach(name -> shapes.put(name, stateShape(name, parameter)));
        return shapes;
    }

    @Override
    final boolean update(Stepper stepper, long step, double learningRate, double weightDecay) {
        Recaster autocast = Interceptors.recaster();
        Interceptors.setRecaster(null);
        List<Tensor> next = List.of();
        try (var _ = Autograd.off()) {
            next = Fusion.runMany(() -> updated(stepper, step, learningRate, weightDecay));
            if (!next.stream().allMatch(Leaves::isFinite)) {
                return false;
            }
            for (int i = 0; i < stateNames.size(); i++) {
                stepper.state().get(i).copyInPlace(next.get(i));
            }
            stepper.assign(next.getLast());
            return true;
        } finally {
            next.forEach(Tensor::free);
            Interceptors.setRecaster(autocast);
        }
    }

    /** Returns the next states, and then the next weight. */
    private List<Tensor> updated(Stepper stepper, long step, double learningRate, double weightDecay) {
        Tensor weight = stepper.unrounded();
        Map<String, Tensor> states = new LinkedHashMap<>();
        stateNames.forEach(
                name -> states.put(name, stepper.state().get(states.size()).copy()));
        update(new Copies(weight, stepper.gradient().toCopy(weight.dtype()), states, step, learningRate, weightDecay));
        return Stream.concat(states.values().stream(), Stream.of(weight)).toList();
    }
}
