package dev.mezzo.models.internal.folder;

import dev.mezzo.core.Rounding;
import dev.mezzo.core.Shape;
import dev.mezzo.io.CheckedCast;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStream;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.json.Field;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A model's tensors, found by name with or without its family's prefix, and checked against its config as they are read. */
public final class StoredWeights implements Closeable {

    /** What older versions of transformers saved and every version works out again, and the scales for activations in fp8, which stay wide here. */
    private static final Pattern DERIVED = Pattern.compile(
            ".*\\.(attn\\.bias|attn\\.masked_bias|rotary_emb\\.inv_freq|(input|output|activation|q|k|v|kv|prob)_(scale|scale_ub|zero_point))");

    private final TensorFile file;
    private final Config config;
    private final String prefix;
    private final WeightPlan plan;
    private final ScaledWeights scaled;
    private final boolean ownLayout;

    /** So that no two matrices round with the same random bits. */
    private long narrowedElements;

    private final Map<String, String> storedNames = new LinkedHashMap<>();
    private final Set<String> read = new HashSet<>();

    public StoredWeights(Path folder, Config config, String prefix, WeightPlan plan) throws IOException {
        Quantization quantization = new Quantization(config, prefix);
        this.file = TensorFile.open(folder);
        this.config = config;
        this.prefix = prefix;
        this.plan = plan;
        this.scaled = new ScaledWeights(file, quantization);
        try {
            this.ownLayout = Quantization.isOwn(file);
        } catch (IOException e) {
            file.close();
            throw e;
        }
        for (String name : file.names()) {
            String weight = name.replaceFirst("(?<=weight)" + ScaledWeights.PACKED + "$", "");
            storedNames.put(plain(weight), weight);
        }
    }

    private String plain(String name) {
        return (name.startsWith(prefix + ".") ? name.substring(prefix.length() + 1) : name)
                .replace("LayerNorm.gamma", "LayerNorm.weight")
                .replace("LayerNorm.beta", "LayerNorm.bias");
    }

    public boolean has(String name) {
        return storedNames.containsKey(plain(name));
    }

    /** Reads a tensor, piece by piece if it is cast, into the caller's memory scope. */
    public Tensor read(String name, Size... shape) throws IOException {
        return cast(name, shape).toTensor();
    }

    /**
     * Reads a matrix as scaled, [rows, columns], if it is stored so or the plan narrows it. Otherwise it returns null.
     *
     * @param layers the paths of the layers that will share it
     * @param large whether a format for the whole model applies to it
     * @param transposed whether its wide form is [columns, rows]
     */
    public @Nullable ScaledTensor readScaled(
            String name, List<String> layers, Size rows, Size columns, boolean large, boolean transposed)
            throws IOException {
        String stored = storedName(name);
        ScaledFormat format = plan.formatOf(new WeightPlan.Candidate(
                        layers, stored, large, scaled.scalesOf(stored).isPresent()))
                .orElse(null);
        Rounding rounding = plan.rounding().startingAt(narrowedElements);
        try (var _ = MemoryScope.open()) {
            ScaledTensor found = storedScaled(name, rows, columns, transposed);
            if (format != null && (found == null || !found.format().equals(format))) {
                TensorStream wide = found != null
                        ? TensorStream.of(found.toTensor())
                        : transposed
                                ? TensorStream.of(
                                        stream(name, columns, rows).toTensor().transpose(0, 1))
                                : stream(name, rows, columns);
                found = scaled.narrow(stored, wide, format, rounding);
                narrowedElements += found.shape().numel();
            }
            return found == null ? null : found.keep();
        }
    }

    private @Nullable ScaledTensor storedScaled(String name, Size rows, Size columns, boolean transposed)
            throws IOException {
        String stored = storedName(name);
        Optional<String> scales = scaled.scalesOf(stored);
        if (scales.isEmpty()) {
            return null;
        } else if (transposed && !ownLayout) {
            throw scaled.refusal(
                    "%s is quantised, and does not say which way it lies; use the model that this was made from"
                            .formatted(stored));
        }
        Stream.of(stored, scales.get(), stored + ScaledWeights.ZERO_POINT, stored + ScaledWeights.SHAPE)
                .map(this::plain)
                .forEach(read::add);
        return scaled.read(stored, scales.get(), Shape.of(rows.value(), columns.value()));
    }

    /** Returns the tensors of the file, with the scaled weights of some layers, by their paths, in place of their stored forms. */
    public Map<String, TensorStream> rewritten(Map<String, ScaledTensor> layers) throws IOException {
        Set<String> copied = new LinkedHashSet<>(file.names());
        Map<String, TensorStream> tensors = new TreeMap<>();
        layers.forEach((layer, matrix) -> {
            String weight = storedNames.getOrDefault(plain(layer + ".weight"), layer + ".weight");
            Stream.concat(
                            ScaledWeights.SCALES.stream(),
                            Stream.of("", ScaledWeights.PACKED, ScaledWeights.ZERO_POINT, ScaledWeights.SHAPE))
                    .map(weight::concat)
                    .forEach(copied::remove);
            Quantization.store(weight, matrix, tensors);
        });
        for (String name : copied) {
            if (!file.canCopy(name) || name.contains(".weight_scale")) {
                throw scaled.refusal(
                        "%s cannot be carried into a narrowed copy; convert the model that this was made from"
                                .formatted(Field.quote(name)));
            }
            tensors.put(name, file.stream(name));
        }
        return tensors;
    }

    /** Tells whether a stored tensor has the values of one that was read, without holding it. */
    public boolean matches(String name, Tensor other, Size... shape) throws IOException {
        AtomicBoolean same = new AtomicBoolean(true);
        cast(name, shape).forEach((piece, start) -> {
            if (piece.ne(other.detach().flatten().slice(0, start, start + piece.numel()))
                            .any()
                            .item()
                    != 0) {
                same.set(false);
            }
        });
        return same.get();
    }

    private String storedName(String name) throws IOException {
        String stored = storedNames.get(plain(name));
        if (stored == null) {
            throw config.root()
                    .refusal("describes a model with the tensor %s, which %s lacks; check that both are of one model"
                            .formatted(name, fileName()));
        }
        return stored;
    }

    private TensorStream stream(String name, Size... shape) throws IOException {
        String stored = storedName(name);
        if (!file.names().contains(stored) || scaled.scalesOf(stored).isPresent()) {
            throw scaled.refusal(
                    "%s is quantised in a way or a place that Mezzo does not read; use the model that this was made from"
                            .formatted(stored));
        }
        if (!file.canRead(stored) || !file.dtype(stored).isFloating()) {
            throw new FileSystemException(
                    file.paths().getFirst().toString(),
                    null,
                    "%s is %s; use a model with floating-point weights".formatted(name, file.typeName(stored)));
        }
        requireShape(name, file.shape(stored), shape);
        read.add(plain(name));
        TensorStream stream = file.stream(stored);
        return stream;
    }

    private TensorStream cast(String name, Size... shape) throws IOException {
        TensorStream stream = stream(name, shape);
        // Trained models hold tensors of mere noise, such as the keys' biases, which may vanish in f16.
        return CheckedCast.to(plan.dtypeOf(stream.dtype())).withUnderflow(true).apply(name, stream);
    }

    private void requireShape(String name, Shape stored, Size... shape) throws IOException {
        for (int dim = 0; dim < shape.length; dim++) {
            if (stored.rank() != shape.length || stored.size(dim) != shape[dim].value()) {
                throw config.root()
                        .refusal("%s is %d, but %s has %s with the shape %s; check that both are of one model"
                                .formatted(shape[dim].source(), shape[dim].value(), fileName(), name, stored));
            }
        }
    }

    /** Refuses a config that states another number of layers than there are under a path. */
    public void requireCount(String path, Size count) throws IOException {
        long found = namesUnder(path)
                .map(name -> name.substring(plain(path).length() + 1).split("\\.", -1)[0])
                .distinct()
                .count();
        if (found != count.value()) {
            throw config.root()
                    .refusal("%s is %d, but %s has %d layers under %s; check that both are of one model"
                            .formatted(count.source(), count.value(), fileName(), found, path));
        }
    }

    /** Refuses a tensor under a path that nothing has read, since the model would compute without it. */
    public void requireAllRead(String path) throws IOException {
        requireRead(namesUnder(path));
    }

    /** As {@link #requireAllRead(String)}, for the whole file. */
    public void requireAllRead() throws IOException {
        requireRead(storedNames.keySet().stream());
    }

    private void requireRead(Stream<String> names) throws IOException {
        Optional<String> unread = names.filter(
                        name -> !read.contains(name) && !DERIVED.matcher(name).matches())
                .findFirst();
        if (unread.isPresent()) {
            throw config.root()
                    .refusal("describes a model without the tensor %s, which %s has; check that both are of one model"
                            .formatted(Field.quote(unread.get()), fileName()));
        }
    }

    private Stream<String> namesUnder(String path) {
        String start = plain(path) + ".";
        return storedNames.keySet().stream().filter(name -> name.startsWith(start));
    }

    private String fileName() {
        return String.valueOf(file.paths().getFirst().getFileName());
    }

    @Override
    public void close() throws IOException {
        file.close();
    }
}
