package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.nn.internal.ParameterState;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.ParameterUpdate;
import dev.mezzo.tensor.spi.Recaster;
import dev.mezzo.tensor.spi.Tensors;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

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
                    || ParameterState.RESERVED_NAMES.contains(name)
                    || Collections.frequency(stateNames, name) > 1) {
                throw new IllegalArgumentException(
                        "optimizer: the state name '%s' is empty, has a dot, is listed twice or is one of %s; choose another"
                                .formatted(name, new TreeSet<>(ParameterState.RESERVED_NAMES)));
            }
        }
    }

    /**
     * Changes the step's weight and state in place. It runs inside {@link Fusion#run}, with recording and autocast off.
     * If it leaves a value that is not finite, no parameter changes, and the step counts as skipped.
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
    final Map<String, Object> ruleSettings() {
        return Map.of("rule", "your own");
    }

    @Override
    final @Nullable Runnable prepare(ParameterUpdate update, long step, double learningRate, double weightDecay) {
        List<Tensor> next;
        try (var _ = Recaster.CURRENT.set(null);
                var _ = Autograd.off()) {
            next = Fusion.runMany(() -> updated(update, step, learningRate, weightDecay));
        }
        if (!next.stream().allMatch(Tensors::isFinite)) {
            return null;
        }
        return () -> {
            try (var _ = Recaster.CURRENT.set(null)) {
                for (int i = 0; i < stateNames.size(); i++) {
                    update.state().get(i).copyInPlace(next.get(i));
                }
                update.assign(next.getLast());
            }
        };
    }

    /** Returns the next states, and then the next weight. */
    private List<Tensor> updated(ParameterUpdate update, long step, double learningRate, double weightDecay) {
        Tensor weight = update.parameter().toCopy(update.parameter().dtype() == DType.F64 ? DType.F64 : DType.F32);
        if (update.residue() != null) {
            weight.addInPlace(update.residue());
        }
        Map<String, Tensor> states = new LinkedHashMap<>();
        stateNames.forEach(
                name -> states.put(name, update.state().get(states.size()).copy()));
        update(new Copies(weight, update.gradient().toCopy(weight.dtype()), states, step, learningRate, weightDecay));
        return Stream.concat(states.values().stream(), Stream.of(weight)).toList();
    }
}
