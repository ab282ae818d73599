package dev.mezzo.nn;

import dev.mezzo.core.DType;
import dev.mezzo.tensor.Autograd;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.Recaster;
import dev.mezzo.tensor.spi.Tensors;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Sample inputs of a model, by which its weights are narrowed with less harm to its outputs. The method is GPTQ, as in
 * {@link ScaledTensor#calibrated}. An immutable value.
 *
 * {@snippet :
 * Calibration calibration = Calibration.on(() -> samples.forEach(model::forward));
 * Layers.narrow(model, ScaledFormat.INT4, path -> true, calibration);
 * }
 */
public final class Calibration {
    /** Has no samples, so every weight is rounded to nearest. */
    public static final Calibration NONE = new Calibration(null, Long.MAX_VALUE);

    private static final long USUAL_BYTES = 512L << 20;

    private final @Nullable Runnable samples;
    private final long bytes;

    private Calibration(@Nullable Runnable samples, long bytes) {
        this.samples = samples;
        this.bytes = bytes;
    }

    /** Takes code that runs the model on some thousands of typical rows or tokens. It may be called several times. */
    public static Calibration on(Runnable samples) {
        return new Calibration(Objects.requireNonNull(samples, "Calibration.on: the samples are null"), USUAL_BYTES);
    }

    /** Bounds the statistics that are held at once, at 512 MiB by default. With less, the samples run more often. */
    public Calibration withMemory(long bytes) {
        if (bytes < 1) {
            throw new IllegalArgumentException("Calibration.withMemory: got %d bytes; pass 1 or more".formatted(bytes));
        }
        return new Calibration(samples, bytes);
    }

    /**
     * Returns the weights of some of a model's layers in the given formats, in the current memory scope, and leaves the
     * model as it is. Tied layers share one result. An embedding, and a layer that no sample runs, is rounded to nearest.
     */
    public Map<NarrowableLayer, ScaledTensor> narrowed(Layer model, Map<NarrowableLayer, ScaledFormat> formats) {
        Map<List<Object>, List<NarrowableLayer>> tied = new LinkedHashMap<>();
        formats.forEach((layer, format) -> tied.computeIfAbsent(
                        List.of(layer.weight(), layer.isTransposed(), format), _ -> new ArrayList<>())
                .add(layer));
        Deque<List<NarrowableLayer>> waiting = new ArrayDeque<>(tied.values());
        Map<NarrowableLayer, ScaledTensor> results = new LinkedHashMap<>();
        try (var _ = MemoryScope.open()) {
            while (!waiting.isEmpty()) {
                try (var _ = MemoryScope.open()) {
                    Map<List<NarrowableLayer>, Tensor> moments = nextGroup(waiting);
                    gather(model, moments);
                    moments.forEach((layers, sum) -> {
                        NarrowableLayer first = layers.getFirst();
                        ScaledFormat format = Objects.requireNonNull(formats.get(first));
                        ScaledTensor weight = sum.numel() == 0
                                ? first.narrowed(format)
                                : ScaledTensor.calibrated(first.matrix(), format, sum);
                        weight.keep();
                        layers.forEach(layer -> results.put(layer, weight));
                    });
                }
            }
            results.values().stream().distinct().forEach(ScaledTensor::keep);
        }
        return results;
    }

    /** Takes as many weights as their second moments fit, and returns those as zeros. A weight that needs none has no elements. */
    private Map<List<NarrowableLayer>, Tensor> nextGroup(Deque<List<NarrowableLayer>> waiting) {
        Map<List<NarrowableLayer>, Tensor> moments = new LinkedHashMap<>();
        for (long left = bytes; !waiting.isEmpty(); ) {
            List<NarrowableLayer> layers = waiting.getFirst();
            // A lookup reads one row alone, whose own error GPTQ would raise.
            boolean calibrates = samples != null && layers.stream().allMatch(Linear.class::isInstance);
            long width = calibrates ? layers.getFirst().matrix().size(1) : 0;
            left -= Float.BYTES * width * width;
            if (left < 0 && !moments.isEmpty()) {
                break;
            }
            moments.put(waiting.removeFirst(), Tensor.zeros(width, width));
        }
        return moments;
    }

    private void gather(Layer model, Map<List<NarrowableLayer>, Tensor> moments) {
        if (samples == null || moments.values().stream().allMatch(sum -> sum.numel() == 0)) {
            return;
        }
        List<Layer> training = Layers.all(model).values().stream()
                .filter(layer -> layer.training)
                .toList();
        List<Layers.Attachment> hooks = new ArrayList<>();
        try (var _ = MemoryScope.open();
                var _ = Autograd.off()) {
            moments.forEach((layers, sum) -> layers.stream()
                    .filter(_ -> sum.numel() > 0)
                    .forEach(layer -> hooks.add(Layers.hook(layer, (inputs, inner) -> {
                        List<Tensor> outputs = inner.apply(inputs);
                        add(inputs.getFirst(), sum);
                        return outputs;
                    }))));
            model.eval();
            samples.run();
        } finally {
            hooks.forEach(Layers.Attachment::close);
            training.forEach(layer -> layer.training = true);
        }
    }

    private static void add(Tensor input, Tensor sum) {
        try (var _ = Recaster.CURRENT.set(null);
                var _ = Autograd.off()) {
            Tensor rows = input.to(DType.F32).reshape(-1, sum.size(0));
            Tensor product = rows.transpose(0, 1).matmul(rows);
            // The samples may run on several threads.
            synchronized (Tensors.memoryOf(sum)) {
                sum.addInPlace(product);
            }
        }
    }
}
