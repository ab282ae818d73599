package dev.mezzo.models.internal.tuning;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.DoubleStream;
import java.util.zip.CRC32C;

/** Tells one run's examples, config and starting weights from another's. Stored checkpoints depend on how it does so. */
public final class Fingerprint {
    /** Training changes every value, so a few of each tensor tell two models apart. */
    private static final int VALUES_PER_TENSOR = 16;

    private final CRC32C sum = new CRC32C();

    private Fingerprint() {}

    public static String of(TrainingSet examples) {
        Fingerprint print = new Fingerprint();
        examples.contents().forEach(print::add);
        return print.toString();
    }

    /** Leaves out the parameters that were drawn at random, which a checkpoint replaces anyway. */
    public static String of(Layer model, Set<Tensor> drawn) {
        Fingerprint print = new Fingerprint();
        Map<String, Tensor> weights = new TreeMap<>(model.namedParameters());
        Adapter.scaledLayers(model).forEach((path, scaled) -> weights.put(path + ".weight", scaled.codes()));
        weights.values().stream().filter(tensor -> !drawn.contains(tensor)).forEach(tensor -> {
            try (var _ = MemoryScope.open()) {
                Tensor first = tensor.detach().flatten().slice(0, 0, Math.min(VALUES_PER_TENSOR, tensor.numel()));
                print.add(DoubleStream.of(first.toDoubleArray())
                        .mapToLong(Double::doubleToLongBits)
                        .toArray());
            }
        });
        return print.toString();
    }

    /** Leaves out the order of the fields, and those that only say where and by what the file was written. */
    public static String of(ObjectNode config) {
        Map<String, JsonNode> fields = new TreeMap<>();
        config.properties().forEach(field -> fields.put(field.getKey(), field.getValue()));
        fields.keySet().removeAll(Set.of("_name_or_path", "transformers_version"));
        Fingerprint print = new Fingerprint();
        print.sum.update(fields.toString().getBytes(StandardCharsets.UTF_8));
        return print.toString();
    }

    private void add(long[] values) {
        ByteBuffer bytes = ByteBuffer.allocate(Long.BYTES * (values.length + 1));
        bytes.asLongBuffer().put(values.length).put(values);
        sum.update(bytes);
    }

    @Override
    public String toString() {
        return HexFormat.of().toHexDigits((int) sum.getValue());
    }
}
