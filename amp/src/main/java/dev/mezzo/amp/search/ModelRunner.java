package dev.mezzo.amp.search;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** The model under search: runs it on a sample, and leaves no mark on it. */
final class ModelRunner implements AutoCloseable {
    /** Where a dynamic loss scale starts. It falls in larger steps here, since each costs a backward pass. */
    private static final double FIRST_SCALE = 65536;

    private static final double SCALE_STEP = 16;

    final Layer model;
    private final List<Supplier<Tensor>> samples;
    private final boolean ofGradients;
    private final List<Tensor> learning;
    private final List<Runnable> modes = new ArrayList<>();
    private final List<Buffer> buffers = new ArrayList<>();

    private record Buffer(Tensor view, Tensor before) {}

    ModelRunner(Layer model, List<Supplier<Tensor>> samples, boolean ofGradients) {
        this.model = model;
        this.samples = samples;
        this.ofGradients = ofGradients;
        this.learning = model.parameters().stream().filter(Tensor::requiresGrad).toList();
        if (ofGradients && learning.isEmpty()) {
            throw new IllegalArgumentException(
                    "PolicySearch: no parameter of the model requires a gradient; compare its outputs instead");
        }
        model.namedBuffers().values().forEach(buffer -> buffers.add(new Buffer(buffer.detach(), buffer.copy())));
        Layers.all(model).values().forEach(layer -> modes.add(layer.isTraining() ? layer::train : layer::eval));
        model.eval();
    }

    int samples() {
        return samples.size();
    }

    boolean learns(Tensor weight) {
        return ofGradients && weight.requiresGrad();
    }

    /** Runs the forward pass alone, for whoever watches it. */
    void forward(int sample) {
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            var _ = samples.get(sample).get();
        } finally {
            restoreBuffers();
        }
    }

    /** Returns what is compared, as a new f32 tensor. */
    Tensor run(int sample) {
        try (var _ = MemoryScope.open();
                var _ = ofGradients ? Autograd.on() : Autograd.off()) {
            Tensor output = samples.get(sample).get();
            double scale = Autocast.current().dtype() == DType.F16 ? FIRST_SCALE : 1;
            try (var _ = Autocast.off()) {
                return (ofGradients ? gradients(output, scale) : output.detach().toCopy(DType.F32)).keep();
            }
        } finally {
            restoreBuffers();
        }
    }

    private Tensor gradients(Tensor loss, double firstScale) {
        if (loss.numel() != 1) {
            throw new IllegalArgumentException(
                    "PolicySearch: the function returned the shape %s; to compare gradients, return the loss"
                            .formatted(loss.shape()));
        }
        for (double scale = firstScale; ; scale /= SCALE_STEP) {
            try (var _ = MemoryScope.open();
                    var _ = Autograd.off();
                    var _ = Autograd.keepGraph()) {
                Tensor seed = Tensor.full(scale, DType.F32, loss.shape().toArray());
                Tensor all = Tensor.cat(
                        Autograd.gradients(List.of(loss), List.of(seed), learning).stream()
                                .map(gradient -> gradient.to(DType.F32).reshape(-1))
                                .toList(),
                        0);
                if (scale <= 1 || Tensors.isFinite(all)) {
                    return all.div(scale).keep();
                }
            }
        }
    }

    /** One that has not changed is not written to, since that would spoil a graph which has saved it. */
    private void restoreBuffers() {
        try (var _ = MemoryScope.open();
                var _ = Autocast.off()) {
            for (Buffer buffer : buffers) {
                if (buffer.view.ne(buffer.before).any().item() != 0) {
                    buffer.view.copyInPlace(buffer.before);
                }
            }
        }
    }

    /** Parents come first, and each sets all its children. */
    @Override
    public void close() {
        modes.forEach(Runnable::run);
    }
}
