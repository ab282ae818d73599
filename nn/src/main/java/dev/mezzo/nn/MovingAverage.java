package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Stateful;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Tensors;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * An exponential moving average of a model's parameters and saved buffers. For one thread at a time.
 *
 * <p>Averages are kept in f32, or f64 beside f64, since a step is too small to move a 16-bit value. Integers and what has
 * 8 bits or fewer are copied. The state has the names of PyTorch's {@code AveragedModel}.
 */
public final class MovingAverage implements Stateful {
    private final Layer model;
    private final double decay;
    private final boolean warmsUp;

    /** By the model's names. Tied names share one. */
    private final Map<String, Tensor> averages;

    private final Tensor updates;

    /** Starts as a copy of the model's state. Each update keeps the share {@code decay} of the average, such as 0.999. */
    public MovingAverage(Layer model, double decay) {
        this(model, decay, false);
    }

    /**
     * As {@link #MovingAverage(Layer, double)}. With a warm-up, the decay after n updates is at most (1 + n) / (10 + n), so
     * that a short run soon forgets the weights that it started from.
     */
    public MovingAverage(Layer model, double decay, boolean warmsUp) {
        if (!(decay >= 0 && decay <= 1)) {
            throw new IllegalArgumentException(
                    "MovingAverage: the decay is %s; pass one from 0 to 1, such as 0.999".formatted(decay));
        }
        this.model = model;
        this.decay = decay;
        this.warmsUp = warmsUp;
        try (var _ = MemoryScope.open()) {
            this.averages = keepingTies(model.state(), MovingAverage::wideCopy);
            this.updates = Tensors.persistWithModel(Tensor.scalar(0L));
            averages.values().forEach(Tensors::persistWithModel);
        }
    }

    private static Map<String, Tensor> keepingTies(Map<String, Tensor> tensors, UnaryOperator<Tensor> function) {
        IdentityHashMap<Tensor, Tensor> made = new IdentityHashMap<>();
        Map<String, Tensor> results = new LinkedHashMap<>();
        tensors.forEach((name, tensor) -> results.put(name, made.computeIfAbsent(tensor, function)));
        return results;
    }

    private static Tensor wideCopy(Tensor tensor) {
        return tensor.toCopy(isAveraged(tensor) && tensor.dtype() != DType.F64 ? DType.F32 : tensor.dtype());
    }

    private static boolean isAveraged(Tensor tensor) {
        return tensor.dtype().isFloating() && tensor.dtype().byteSize() > 1;
    }

    /** Moves the average toward the model's present state. Call it after each step of the optimizer. */
    public void update() {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> present = model.state();
            requireSameStructure(present);
            double count = Math.max(updates.item(), 0);
            double share = 1 - (warmsUp ? Math.min(decay, (1 + count) / (10 + count)) : decay);
            Set<Tensor> moved = new HashSet<>();
            averages.forEach((name, average) -> {
                if (moved.add(average)) {
                    move(average, Objects.requireNonNull(present.get(name)), share);
                }
            });
            updates.addInPlace(1);
        }
    }

    private static void move(Tensor average, Tensor value, double share) {
        if (!isAveraged(average) || share == 1) {
            average.copyInPlace(value);
            return;
        }
        try (var _ = MemoryScope.open()) {
            // A weighted sum would drift, as its two factors are rounded. The mask spares a buffer's infinities.
            Tensor wide = value.to(average.dtype());
            average.addInPlace(wide.sub(average).maskedFill(wide.eq(average), 0), share);
        }
    }

    private void requireSameStructure(Map<String, Tensor> present) {
        Stream.concat(averages.keySet().stream(), present.keySet().stream()).forEach(name -> {
            Tensor average = averages.get(name);
            Tensor value = present.get(name);
            if (average == null || value == null || !average.shape().equals(value.shape())) {
                throw new IllegalStateException(
                        "update: the model has gained, lost or resized '%s'; make the MovingAverage after the model is complete"
                                .formatted(name));
            }
        });
    }

    /**
     * Writes the averages into a model of the same structure, in its own dtypes. To go on training afterwards, pass a second
     * model and not the one that learns.
     */
    public void copyTo(Layer target) {
        target.loadState(averages);
    }

    /** Returns views of the averages, each under "module." and its name in the model, and the count "n_averaged". */
    @Override
    public Map<String, Tensor> state() {
        Map<String, Tensor> state = new LinkedHashMap<>();
        state.put("n_averaged", updates);
        averages.forEach((name, average) -> state.put("module." + name, average));
        return keepingTies(state, Tensor::detach);
    }

    @Override
    public Map<String, String> settings() {
        return Map.of("decay", Double.toString(decay), "warm-up", Boolean.toString(warmsUp));
    }

    /** Frees the averages now. The model lives on. */
    public void free() {
        averages.values().forEach(Tensor::free);
        updates.free();
    }
}
