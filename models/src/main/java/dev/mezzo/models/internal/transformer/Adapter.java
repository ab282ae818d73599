package dev.mezzo.models.internal.transformer;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.io.TensorStream;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.nn.NarrowableLayer;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Tensors;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** A linear layer plus a product of two thin matrices. Its children have the names that peft gives them. */
public final class Adapter extends Layer {
    private static final String BASE = "base_layer";

    private final Linear down;
    private final Linear up;
    private final double scale;
    private final double dropout;
    private final UnaryOperator<Tensor> drop;

    /** Starts with the results of {@code base}, which it must {@link #fit}. */
    public Adapter(Layer base, int rank, double scale, Generator random) {
        Shape sizes = outputsAndInputs((Linear) base);
        this(
                base,
                new Linear(sizes.size(1), rank, false, random),
                new Linear(Tensor.zeros(sizes.size(0), rank), null),
                scale,
                0,
                random);
    }

    /** Takes stored matrices: {@code down} is [rank, in], and {@code up} is [out, rank]. */
    public Adapter(Layer base, Tensor down, Tensor up, double scale, double dropout, Generator random) {
        this(base, new Linear(down, null), new Linear(up, null), scale, dropout, random);
    }

    private Adapter(Layer base, Linear down, Linear up, double scale, double dropout, Generator random) {
        child(BASE, base);
        this.down = child("lora_A", down);
        this.up = child("lora_B", up);
        this.scale = scale;
        this.dropout = dropout;
        this.drop =
                dropout == 0 ? UnaryOperator.identity() : child("lora_dropout", new Dropout(dropout, random))::forward;
    }

    /** Returns [out, in], whichever way the layer holds its weight. */
    public static Shape outputsAndInputs(Linear layer) {
        ScaledTensor scaled = layer.scaledWeight();
        Shape held = scaled == null ? layer.weight().shape() : scaled.shape();
        return layer.isTransposed() ? Shape.of(held.size(1), held.size(0)) : held;
    }

    public long rank() {
        return outputsAndInputs(down).size(0);
    }

    public double scale() {
        return scale;
    }

    public double dropout() {
        return dropout;
    }

    /** Narrowing may have replaced the layer since this was made. */
    private Layer base() {
        return Objects.requireNonNull(Layers.children(this).get(BASE));
    }

    private @Nullable ScaledTensor scaled() {
        return base() instanceof Linear linear ? linear.scaledWeight() : null;
    }

    private Tensor weight() {
        return ((Linear) base()).weight();
    }

    private Shape shape() {
        ScaledTensor scaled = scaled();
        return scaled == null ? weight().shape() : scaled.shape();
    }

    public static boolean fit(Layer layer) {
        return layer instanceof Linear;
    }

    @Override
    protected Tensor compute(Tensor x) {
        // The merged layer will not round its inputs, and that rounding could outweigh all that this one has learned.
        return Tensors.withExactInputs(() -> base().forward(x))
                .add(up.forward(down.forward(drop.apply(x)).mul(scale)));
    }

    /**
     * Returns the weight of the one linear layer that does what this one does. It is f32 at least, since the change is mostly
     * smaller than a step of bf16.
     */
    private TensorStream mergedWeight() {
        ScaledTensor scaled = scaled();
        Shape sizes = shape();
        long columns = sizes.size(1);
        Tensor weight = scaled == null ? weight() : Tensor.zeros(DType.F32).expand(sizes.toArray());
        DType dtype = weight.dtype() == DType.F64 ? DType.F64 : DType.F32;
        return TensorStream.of(weight).map(dtype, (piece, start) -> {
            long first = start / columns;
            long end = Math.ceilDiv(start + piece.numel(), columns);
            long offset = start - first * columns;
            try (var _ = Autocast.off();
                    var _ = Autograd.off()) {
                Tensor rows = scaled == null
                        ? change(first, end)
                        : change(first, end)
                                .add(Tensor.arange(first, end, 1, DType.I64).embedding(scaled));
                return piece.to(dtype).add(rows.flatten().slice(0, offset, offset + piece.numel()));
            }
        });
    }

    private Tensor change(long firstRow, long endRow) {
        boolean transposed = ((Linear) base()).isTransposed();
        Tensor left = transposed ? down.weight().transpose(0, 1) : up.weight();
        Tensor right = transposed ? up.weight().transpose(0, 1) : down.weight();
        return left.slice(0, firstRow, endRow).to(DType.F32).mul(scale).matmul(right);
    }

    /**
     * Returns the one layer that does what this one does, and frees the thin matrices. That is the base itself, unless its weight
     * is scaled, or is {@code shared} with another layer, which must not change.
     */
    public Layer merge(Predicate<Tensor> shared) {
        Layer merged = base();
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            Tensor values = mergedWeight().toTensor();
            if (scaled() == null && !shared.test(weight())) {
                merged.to(values.dtype());
                weight().copyInPlace(values);
            } else {
                boolean learns = scaled() == null && weight().requiresGrad();
                Tensor bias = ((Linear) merged).bias();
                boolean biasLearns = bias != null && bias.requiresGrad();
                merged = isTransposed(merged) ? Linear.transposed(values, bias) : new Linear(values, bias);
                merged.requiresGrad(biasLearns);
                values.requiresGrad(learns);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        down.free();
        up.free();
        return merged;
    }

    /** Tells whether a linear layer, with or without an adapter, holds its weight as [in, out]. */
    public static boolean isTransposed(Layer layer) {
        return (layer instanceof Adapter adapter ? adapter.base() : layer) instanceof Linear linear
                && linear.isTransposed();
    }

    /** Tells whether a parameter is one of an adapter's thin matrices. */
    public static boolean isOwn(String parameter) {
        return parameter.contains(".lora_");
    }

    /** Returns the name that a tensor has once the adapters are merged. */
    public static String mergedName(String name) {
        return name.replace("." + BASE + ".", ".");
    }

    /** Returns the distinct scales of a model's adapters, in ascending order. */
    public static List<Double> scales(Layer model) {
        return Layers.all(model).values().stream()
                .filter(Adapter.class::isInstance)
                .map(layer -> ((Adapter) layer).scale)
                .distinct()
                .sorted()
                .toList();
    }

    /** Returns a model's scaled weights by the paths of their layers. */
    public static Map<String, ScaledTensor> scaledLayers(Layer model) {
        Map<String, ScaledTensor> found = new LinkedHashMap<>();
        Layers.all(model).forEach((path, layer) -> {
            if (layer instanceof NarrowableLayer narrowable && narrowable.scaledWeight() != null) {
                found.put(path, narrowable.scaledWeight());
            }
        });
        return found;
    }

    /** Returns a model's state as it would be with every adapter merged. */
    public static Map<String, TensorStream> mergedState(Layer model) {
        Map<String, TensorStream> streams = new LinkedHashMap<>();
        model.state().forEach((name, tensor) -> streams.put(name, TensorStream.of(tensor)));
        Layers.all(model).forEach((path, layer) -> {
            if (layer instanceof Adapter adapter) {
                adapter.state().keySet().forEach(name -> streams.remove(path + "." + name));
                adapter.base()
                        .namedParameters()
                        .forEach((name, tensor) -> streams.put(path + "." + name, TensorStream.of(tensor)));
                streams.put(path + ".weight", adapter.mergedWeight());
            }
        });
        return streams;
    }
}
