package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.internal.hooks.NarrowAverages;
import dev.mezzo.tensor.internal.hooks.States;
import dev.mezzo.tensor.internal.hooks.Stepper;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** What an optimizer keeps for one parameter. The tensors are made on first use, so frozen ones cost nothing. */
final class Slot {
    private static final String STEP = "step";
    private static final String RESIDUE = "residue";
    private static final String STREAM = "stream";
    static final Set<String> RESERVED_NAMES = Set.of(STEP, RESIDUE, STREAM);

    /** Smaller parameters, such as biases and norms, would save next to nothing. */
    private static final long LEAST_NARROWED = 4096;

    final Tensor parameter;
    final ParameterGroup group;
    long steps;

    private final Optimizer owner;
    private final String prefix;
    private final Map<String, Tensor> tensors = new LinkedHashMap<>();

    /** Sets this parameter's random bits apart from the others'. It is saved, since a resumed run may have another order. */
    private long stream;

    Slot(Optimizer owner, Tensor parameter, ParameterGroup group, int index) {
        this.owner = owner;
        this.parameter = parameter;
        this.group = group;
        this.prefix = index + ".";
        this.stream = index;
    }

    Stepper stepper(Tensor gradient) {
        // A residue is itself too coarse for the smallest steps. Rounded at random, it keeps them on average.
        long seed = roundsAtRandom() ? owner.roundingSeed().orElseThrow() + (stream << 40) : 0;
        Rounding rounding =
                isHalf() ? Rounding.stochastic(seed).startingAt(steps * parameter.numel()) : Rounding.NEAREST_EVEN;
        makeTensors();
        List<Tensor> state = ruleShapes().keySet().stream()
                .map(name -> Objects.requireNonNull(tensors.get(name)))
                .toList();
        return new Stepper(parameter, gradient, state, tensors.get(RESIDUE), rounding);
    }

    private boolean isNarrow() {
        return owner.hasNarrowAverages() && parameter.numel() >= LEAST_NARROWED && parameter.dtype() != DType.F64;
    }

    private Map<String, Shape> ruleShapes() {
        return isNarrow() ? NarrowAverages.shapes(parameter.shape()) : owner.stateShapes(parameter.shape());
    }

    void convertAverages() {
        try (var _ = MemoryScope.open()) {
            List<Tensor> replaced = Averages.convert(tensors, "", parameter.shape(), isNarrow());
            tensors.values().forEach(Tensor::persist);
            replaced.forEach(Tensor::free);
        }
    }

    private void makeTensors() {
        shapes().forEach((name, shape) ->
                tensors.computeIfAbsent(name, _ -> zeros(name, shape).persist()));
    }

    private Map<String, Shape> shapes() {
        Map<String, Shape> shapes = new LinkedHashMap<>(ruleShapes());
        if (isHalf() && !roundsAtRandom()) {
            shapes.put(RESIDUE, parameter.shape());
        }
        return shapes;
    }

    private Tensor zeros(String name, Shape shape) {
        if (isNarrow() && NarrowAverages.holdsCodes(name)) {
            return Tensor.zeros(DType.F8_E4M3, shape.toArray());
        }
        DType dtype = name.equals(RESIDUE) ? DType.BF16 : parameter.dtype() == DType.F64 ? DType.F64 : DType.F32;
        return Tensor.zeros(dtype, shape.toArray());
    }

    private boolean isHalf() {
        return parameter.dtype().byteSize() == 2;
    }

    private boolean roundsAtRandom() {
        return isHalf() && owner.roundingSeed().isPresent();
    }

    void addStateTo(Map<String, Tensor> state) {
        state.put(prefix + STEP, States.about(parameter, Tensor.scalar(steps)));
        if (roundsAtRandom()) {
            state.put(prefix + STREAM, Tensor.scalar(stream));
        }
        if (steps > 0 || parameter.requiresGrad()) {
            makeTensors();
            tensors.forEach((name, tensor) -> state.put(prefix + name, tensor.detach()));
        }
    }

    /**
     * Lists where this slot's part of a state is to be copied, and drops from it what a change of precision has made
     * needless. Returns what takes over the copies once all have been made.
     */
    Runnable prepareLoad(Map<String, Tensor> given, Map<String, Tensor> targets) {
        Tensor savedSteps = given.get(prefix + STEP);
        boolean stepped = savedSteps != null && savedSteps.rank() == 0 && savedSteps.item() > 0;
        if (owner instanceof Adam) {
            Averages.convert(given, prefix, parameter.shape(), isNarrow());
        }
        Map<String, Tensor> loaded = new LinkedHashMap<>();
        Map<String, Shape> shapes = shapes();
        if (!shapes.containsKey(RESIDUE)) {
            given.remove(prefix + RESIDUE);
        }
        shapes.forEach((name, shape) -> {
            if (given.containsKey(prefix + name) || (stepped && !name.equals(RESIDUE))) {
                loaded.put(name, tensors.containsKey(name) ? tensors.get(name) : zeros(name, shape));
            }
        });
        loaded.forEach((name, tensor) -> targets.put(prefix + name, tensor));
        Tensor count = Tensor.scalar(0L);
        targets.put(prefix + STEP, count);
        Tensor savedStream = Tensor.scalar(stream);
        if (given.containsKey(prefix + STREAM)) {
            targets.put(prefix + STREAM, savedStream);
        }
        return () -> {
            steps = count.toLongArray()[0];
            stream = savedStream.toLongArray()[0];
            adopt(stepped || parameter.requiresGrad() ? loaded : Map.of());
        };
    }

    private void adopt(Map<String, Tensor> loaded) {
        tensors.forEach((name, tensor) -> {
            if (!loaded.containsKey(name)) {
                tensor.free();
            }
        });
        tensors.clear();
        loaded.forEach((name, tensor) -> tensors.put(name, tensor.persist()));
    }

    void dropResidue() {
        Tensor residue = tensors.remove(RESIDUE);
        if (residue != null) {
            residue.free();
        }
    }

    void free() {
        tensors.values().forEach(Tensor::free);
    }
}
