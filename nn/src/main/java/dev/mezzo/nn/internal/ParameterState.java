package dev.mezzo.nn.internal;

import dev.mezzo.core.DType;
import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.nn.ParameterGroup;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.ParameterUpdate;
import dev.mezzo.tensor.spi.States;
import dev.mezzo.tensor.spi.Tensors;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Function;

/** What an optimizer keeps for one parameter. The tensors are made on first use, so frozen ones cost nothing. */
public final class ParameterState {
    private static final String STEP = "step";
    private static final String RESIDUE = "residue";
    private static final String STREAM = "stream";
    private static final String RATE = "group_learning_rate";

    public static final Set<String> RESERVED_NAMES = Set.of(STEP, RESIDUE, STREAM, RATE);

    /** Smaller parameters, such as biases and norms, would save next to nothing. */
    private static final long LEAST_QUANTIZED = 4096;

    /** What all the parameters of one optimizer have in common. */
    public static final class Options {
        /** Gives the tensors that the rule keeps for a parameter of some shape. */
        final Function<Shape, Map<String, Shape>> ruleShapes;

        /** Whether the rule is Adam's, whose averages may have 8 bits. */
        final boolean adam;

        public boolean quantized;
        public OptionalLong roundingSeed = OptionalLong.empty();

        public Options(Function<Shape, Map<String, Shape>> ruleShapes, boolean adam) {
            this.ruleShapes = ruleShapes;
            this.adam = adam;
        }
    }

    public final Tensor parameter;
    public final ParameterGroup group;
    public long steps;

    private final Options options;
    private final String prefix;
    private final Map<String, Tensor> tensors = new LinkedHashMap<>();

    /**
     * Sets this parameter's random bits apart from the others'. It is saved, since a resumed run may have another
     * order.
     */
    private long stream;

    public ParameterState(Options options, Tensor parameter, ParameterGroup group, int index) {
        this.options = options;
        this.parameter = parameter;
        this.group = group;
        this.prefix = index + ".";
        this.stream = index;
    }

    public ParameterUpdate update(Tensor gradient) {
        // A residue is itself too coarse for the smallest steps. Rounded at random, it keeps them on average.
        long seed = roundsAtRandom() ? options.roundingSeed.orElseThrow() + (stream << 40) : 0;
        Rounding rounding =
                isHalf() ? Rounding.stochastic(seed).startingAt(steps * parameter.numel()) : Rounding.NEAREST_EVEN;
        makeTensors();
        List<Tensor> state = ruleShapes().keySet().stream()
                .map(name -> Objects.requireNonNull(tensors.get(name)))
                .toList();
        return new ParameterUpdate(parameter, gradient, state, tensors.get(RESIDUE), rounding);
    }

    private boolean isQuantized() {
        return options.quantized && parameter.numel() >= LEAST_QUANTIZED && parameter.dtype() != DType.F64;
    }

    private Map<String, Shape> ruleShapes() {
        return isQuantized()
                ? QuantizedAverages.shapes(parameter.shape())
                : options.ruleShapes.apply(parameter.shape());
    }

    /** Brings the tensors that exist into line with options that have changed. */
    public void followOptions() {
        try (var _ = MemoryScope.open()) {
            if (options.adam) {
                QuantizedAverages.convert(tensors, "", parameter.shape(), isQuantized())
                        .forEach(Tensor::free);
            }
            Map<String, Tensor> kept = new LinkedHashMap<>(tensors);
            kept.keySet().retainAll(shapes().keySet());
            adopt(kept);
        }
    }

    private void makeTensors() {
        shapes().forEach((name, shape) ->
                tensors.computeIfAbsent(name, _ -> Tensors.persistWithModel(zeros(name, shape))));
    }

    private Map<String, Shape> shapes() {
        Map<String, Shape> shapes = new LinkedHashMap<>(ruleShapes());
        if (isHalf() && !roundsAtRandom()) {
            shapes.put(RESIDUE, parameter.shape());
        }
        return shapes;
    }

    private Tensor zeros(String name, Shape shape) {
        if (isQuantized() && QuantizedAverages.holdsCodes(name)) {
            return Tensor.zeros(DType.F8_E4M3, shape.toArray());
        }
        DType dtype = name.equals(RESIDUE) ? DType.BF16 : parameter.dtype() == DType.F64 ? DType.F64 : DType.F32;
        return Tensor.zeros(dtype, shape.toArray());
    }

    private boolean isHalf() {
        return parameter.dtype().byteSize() == 2;
    }

    private boolean roundsAtRandom() {
        return isHalf() && options.roundingSeed.isPresent();
    }

    /** The group's learning rate is state too if the program has changed it on the way. */
    public void addStateTo(Map<String, Tensor> state, boolean withRate) {
        state.put(prefix + STEP, States.ofParameter(parameter, Tensor.scalar(steps)));
        if (roundsAtRandom()) {
            state.put(prefix + STREAM, Tensor.scalar(stream));
        }
        if (withRate) {
            state.put(prefix + RATE, Tensor.scalar(group.learningRate()));
        }
        if (steps > 0 || parameter.requiresGrad()) {
            makeTensors();
            tensors.forEach((name, tensor) -> state.put(prefix + name, tensor.detach()));
        }
    }

    /**
     * Lists where this part of a state is to be copied, and drops from it what a change of precision has made needless.
     * Returns what takes over the copies once all have been made.
     */
    public Runnable prepareLoad(Map<String, Tensor> given, Map<String, Tensor> targets) {
        Tensor savedSteps = given.get(prefix + STEP);
        boolean stepped = savedSteps != null && savedSteps.rank() == 0 && savedSteps.item() > 0;
        if (options.adam) {
            QuantizedAverages.convert(given, prefix, parameter.shape(), isQuantized());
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
        Tensor rate = given.remove(prefix + RATE);
        return () -> {
            steps = count.toLongArray()[0];
            stream = savedStream.toLongArray()[0];
            if (rate != null) {
                group.setLearningRate(rate.item());
            }
            adopt(stepped || parameter.requiresGrad() ? loaded : Map.of());
        };
    }

    /** Throws if an entry of a state is a count or a rate, and could be none. */
    public static void requireValid(String name, Tensor value) {
        boolean number = name.equals("steps") || name.endsWith("." + STEP) || name.endsWith("." + RATE);
        if (number && (value.numel() != 1 || !(value.item() >= 0 && Double.isFinite(value.item())))) {
            throw new IllegalArgumentException("loadState: the count or rate %s is %s; load an optimizer's state"
                    .formatted(name, value.numel() == 1 ? value.item() : value.shape()));
        }
    }

    private void adopt(Map<String, Tensor> loaded) {
        tensors.forEach((name, tensor) -> {
            if (!loaded.containsKey(name)) {
                tensor.free();
            }
        });
        tensors.clear();
        loaded.forEach((name, tensor) -> tensors.put(name, Tensors.persistWithModel(tensor)));
    }

    public void free() {
        tensors.values().forEach(Tensor::free);
    }
}
