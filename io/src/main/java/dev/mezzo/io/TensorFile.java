package dev.mezzo.io;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/**
 * An open safetensors, npy or npz file. Opening checks the file's structure and reads no elements. A file that is
 * truncated, inconsistent or of another kind is refused with an {@link IOException} that names it and the cause.
 *
 * <p>Every write in this package replaces its target atomically, keeps its permissions and follows a symbolic link.
 */
public abstract sealed class TensorFile implements Closeable permits Safetensors, Npy, Npz {
    private final Path file;
    private final Closeable resource;
    private final Map<String, TensorStream> tensors;
    private final Map<String, String> metadata;
    private volatile boolean closed;

    interface Opener<R, F> {
        F open(R resource) throws IOException;
    }

    TensorFile(Path file, Closeable resource, Map<String, TensorStream> tensors, Map<String, String> metadata) {
        this.file = file;
        this.resource = resource;
        this.tensors = Collections.unmodifiableMap(tensors);
        this.metadata = Collections.unmodifiableMap(metadata);
    }

    /** Opens a file in any of the three formats, which its content tells, whatever its name. */
    public static TensorFile open(Path file) throws IOException {
        return switch (Format.of(file)) {
            case SAFETENSORS -> Safetensors.open(file);
            case NPY -> Npy.open(file);
            case NPZ -> Npz.open(file);
        };
    }

    /**
     * Writes tensors piece by piece: as npy or npz if the file's name ends so, and otherwise as safetensors. The
     * streams may come from the file that is being replaced.
     *
     * @throws IllegalArgumentException if the format cannot hold a dtype, the metadata or so many tensors
     */
    public static void write(Path file, Map<String, TensorStream> tensors, Map<String, String> metadata)
            throws IOException {
        if (!metadata.isEmpty() && !holdsMetadata(file)) {
            throw new IllegalArgumentException("%s: NumPy files hold no metadata; use .safetensors".formatted(file));
        }
        switch (formatNamed(file)) {
            case SAFETENSORS -> Safetensors.writeStreams(file, tensors, metadata);
            case NPZ -> Npz.writeStreams(file, tensors);
            case NPY -> {
                if (tensors.size() != 1) {
                    throw new IllegalArgumentException("%s: npy holds one tensor, not %d; use .npz or .safetensors"
                            .formatted(file, tensors.size()));
                }
                Npy.writeStream(file, tensors.values().iterator().next());
            }
        }
    }

    /** Tells whether {@link #write} can put metadata in a file of this name. */
    public static boolean holdsMetadata(Path file) {
        return formatNamed(file) == Format.SAFETENSORS;
    }

    private static Format formatNamed(Path file) {
        String name = file.toString().toLowerCase(Locale.ROOT);
        if (name.endsWith(".npy")) {
            return Format.NPY;
        }
        return name.endsWith(".npz") ? Format.NPZ : Format.SAFETENSORS;
    }

    /** Returns the tensors' names, in the file's order. */
    public final Set<String> names() {
        return tensors.keySet();
    }

    /** Returns the file's free-form text, which only safetensors has. */
    public final Map<String, String> metadata() {
        return metadata;
    }

    /** Returns a tensor's dtype. */
    public final DType dtype(String name) {
        return find(name).dtype();
    }

    /** Returns a tensor's shape. */
    public final Shape shape(String name) {
        return find(name).shape();
    }

    /** Reads a tensor into the caller's memory scope. It is contiguous, and does not need the file to stay open. */
    public final Tensor read(String name) throws IOException {
        return stream(name).toTensor();
    }

    /** Returns a tensor that is read piece by piece, for as long as this file is open. */
    public final TensorStream stream(String name) {
        TensorStream stored = find(name);
        return new TensorStream(stored.dtype(), stored.shape(), receiver -> {
            if (closed) {
                throw new IllegalStateException("%s is closed; read its tensors before closing it".formatted(file));
            }
            stored.forEach(receiver);
        });
    }

    /** Closes the file. Closing again does nothing. */
    @Override
    public final void close() throws IOException {
        closed = true;
        resource.close();
    }

    private TensorStream find(String name) {
        TensorStream tensor = tensors.get(name);
        if (tensor == null) {
            throw new IllegalArgumentException(
                    "%s has no tensor %s; names() lists its %d".formatted(file, Origin.quote(name), tensors.size()));
        }
        return tensor;
    }

    final Map<String, Tensor> readAll() throws IOException {
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> all = new LinkedHashMap<>();
            for (String name : names()) {
                all.put(name, read(name));
            }
            all.replaceAll((_, tensor) -> tensor.keep());
            return all;
        }
    }

    static Map<String, TensorStream> streams(Map<String, Tensor> tensors) {
        Map<String, TensorStream> streams = new LinkedHashMap<>();
        tensors.forEach((name, tensor) -> streams.put(name, TensorStream.of(tensor)));
        return streams;
    }

    static void requireUnicode(Path file, String text) {
        if (!UTF_8.newEncoder().canEncode(text)) {
            throw new IllegalArgumentException(
                    "%s: a name or text holds half of a surrogate pair, which UTF-8 cannot; remove it".formatted(file));
        }
    }

    /** Hands a resource to the file that will close it, or closes it if the file is refused. */
    static <R extends Closeable, F> F adopt(R resource, Opener<R, F> opener) throws IOException {
        try {
            return opener.open(resource);
        } catch (IOException | RuntimeException e) {
            resource.close();
            throw e;
        }
    }
}
