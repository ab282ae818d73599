package dev.mezzo.models.internal.transformer;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.io.TensorStream;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/** A linear layer plus a product of two thin matrices. Its children have the names that peft gives them. */
public final class Adapter extends Layer {
    public static final String BASE = "base_layer";

    private final Layer base;
    private final Tensor weight;
    private final Linear down;
    private final Linear up;
    private final double scale;

    /** Starts with the results of {@code base}, which it must {@link #fit}. */
    public Adapter(Layer base, int rank, double scale, Generator random) {
        boolean transposed = base instanceof TransposedLinear;
        this.weight = base instanceof TransposedLinear layer ? layer.weight() : ((Linear) base).weight();
        this.base = child(BASE, base);
        this.down = child("lora_A", new Linear(weight.size(transposed ? 0 : 1), rank, false, random));
        this.up = child("lora_B", new Linear(Tensor.zeros(weight.size(transposed ? 1 : 0), rank), null));
        this.scale = scale;
    }

    public static boolean fit(Layer layer) {
        return layer instanceof Linear || layer instanceof TransposedLinear;
    }

    @Override
    protected Tensor compute(Tensor x) {
        return base.forward(x).add(up.forward(down.forward(x).mul(scale)));
    }

    /** Returns the weight of the one linear layer that does what this one does, in the dtype of the base. */
    public TensorStream mergedWeight() {
        long columns = weight.size(1);
        return TensorStream.of(weight).map(weight.dtype(), (piece, start) -> {
            long first = start / columns;
            long offset = start - first * columns;
            try (var _ = Autocast.off();
                    var _ = Autograd.off()) {
                Tensor change = change(first, Math.ceilDiv(start + piece.numel(), columns))
                        .flatten();
                return piece.add(change.slice(0, offset, offset + piece.numel()))
                        .to(weight.dtype());
            }
        });
    }

    private Tensor change(long firstRow, long endRow) {
        boolean transposed = base instanceof TransposedLinear;
        Tensor left = transposed ? down.weight().transpose(0, 1) : up.weight();
        Tensor right = transposed ? up.weight().transpose(0, 1) : down.weight();
        return left.slice(0, firstRow, endRow).to(DType.F32).mul(scale).matmul(right);
    }

    /** Adds the product to the base's weight, frees the thin matrices, and returns the base. */
    public Layer merge() {
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            weight.copyInPlace(mergedWeight().toTensor());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        down.free();
        up.free();
        return base;
    }

    /** Returns a model's state as it would be with every adapter merged. Of tied names, it has the first. */
    public static Map<String, TensorStream> mergedState(Layer model) {
        Map<String, TensorStream> streams = new LinkedHashMap<>();
        Set<Tensor> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        model.state().forEach((name, tensor) -> {
            if (seen.add(tensor)) {
                streams.put(name, TensorStream.of(tensor));
            }
        });
        Layers.all(model).forEach((path, layer) -> {
            if (layer instanceof Adapter adapter) {
                adapter.namedParameters().keySet().forEach(name -> streams.remove(path + "." + name));
                adapter.base.state().forEach((name, tensor) -> streams.put(path + "." + name, TensorStream.of(tensor)));
                streams.put(path + ".weight", adapter.mergedWeight());
            }
        });
        return streams;
    }
}
