package dev.mezzo.models.internal.folder;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStream;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.internal.json.Field;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A model's tensors, found by name with or without its family's prefix, and checked against its config as they are read. */
public final class StoredWeights implements Closeable {
    private static final List<String> PICKLES = List.of("pytorch_model.bin", "pytorch_model.bin.index.json");

    /** What older versions of transformers saved beside the weights, and every version works out again. */
    private static final Pattern DERIVED =
            Pattern.compile(".*\\.(attn\\.bias|attn\\.masked_bias|rotary_emb\\.inv_freq)");

    private final TensorFile file;
    private final Config config;
    private final String prefix;
    private final @Nullable DType dtype;
    private final Map<String, String> storedNames = new LinkedHashMap<>();
    private final Set<String> read = new HashSet<>();

    /** Casts what it reads to {@code dtype}, if there is one. */
    public StoredWeights(Path folder, Config config, String prefix, @Nullable DType dtype) throws IOException {
        refusePickles(folder);
        this.file = TensorFile.open(folder);
        this.config = config;
        this.prefix = prefix;
        this.dtype = dtype;
        file.names().forEach(name -> storedNames.put(plain(name), name));
    }

    public static void refusePickles(Path folder) throws IOException {
        Predicate<String> exists = name -> Files.exists(folder.resolve(name));
        if (PICKLES.stream().anyMatch(exists)
                && Stream.of(FolderWriter.WEIGHTS, FolderWriter.WEIGHTS + ".index.json")
                        .noneMatch(exists)) {
            throw new FileSystemException(
                    folder.toString(),
                    null,
                    "has its weights only as pickles, which can run code when they are read; download the model's"
                            + " safetensors with 'hf download NAME', or load it in transformers and call save_pretrained");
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
        return stream(name, shape).toTensor();
    }

    /** Tells whether a stored tensor has the values of one that was read, without holding it. */
    public boolean matches(String name, Tensor other, Size... shape) throws IOException {
        AtomicBoolean same = new AtomicBoolean(true);
        stream(name, shape).forEach((piece, start) -> {
            if (piece.ne(other.detach().flatten().slice(0, start, start + piece.numel()))
                            .any()
                            .item()
                    != 0) {
                same.set(false);
            }
        });
        return same.get();
    }

    private TensorStream stream(String name, Size... shape) throws IOException {
        String stored = storedNames.get(plain(name));
        if (stored == null) {
            throw config.root()
                    .refusal("describes a model with the tensor %s, which %s lacks; check that both are of one model"
                            .formatted(name, fileName()));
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
        // A layer cannot hold fp8, and bf16 has all its values.
        DType target = dtype != null ? dtype : stream.dtype().byteSize() == 1 ? DType.BF16 : stream.dtype();
        return target == stream.dtype() ? stream : stream.map(target, (piece, _) -> cast(name, piece, target));
    }

    private Tensor cast(String name, Tensor piece, DType target) throws IOException {
        Tensor cast = piece.to(target);
        if (target == DType.F16 && cast.isFinite().all().item() == 0) {
            throw new FileSystemException(
                    file.paths().getFirst().toString(),
                    null,
                    "%s has values that f16 cannot hold; use bf16 or f32".formatted(name));
        }
        return cast;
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
        Optional<String> unread = namesUnder(path)
                .filter(name -> !read.contains(name) && !DERIVED.matcher(name).matches())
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
