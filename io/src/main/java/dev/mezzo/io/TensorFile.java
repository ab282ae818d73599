package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * An open safetensors, PyTorch, npy or npz file, or the shards of a model as if they were one file. Opening checks the structure
 * and makes no tensor.
 *
 * {@snippet :
 * try (TensorFile file = TensorFile.open(path)) {
 *     Tensor weight = file.read("head.weight");
 * }
 * }
 *
 * <p>A name that is not among {@link #names} is an {@link IllegalArgumentException}. Many threads may read at once. One
 * that is interrupted gets an {@link java.io.InterruptedIOException}, and the others read on.
 */
public final class TensorFile implements Closeable {
    private final Path file;
    private final List<Path> paths;
    private final Closeable resource;
    private final Map<String, TensorStream> tensors;
    private final Map<String, String> metadata;
    private volatile boolean closed;

    interface Opener<R, F> {
        F open(R resource) throws IOException;
    }

    TensorFile(List<Path> paths, Closeable resource, Map<String, TensorStream> tensors, Map<String, String> metadata) {
        this.file = paths.getFirst();
        this.paths = List.copyOf(paths);
        this.resource = resource;
        this.tensors = Collections.unmodifiableMap(tensors);
        this.metadata = Collections.unmodifiableMap(metadata);
    }

    /**
     * Opens a file in any of the four formats, which its content tells, whatever its name. The tensor of an npy file is
     * named as the file is, less ".npy". The path may also be the ".json" index of a model's shards, or a folder with
     * model.safetensors, pytorch_model.bin or the index of either.
     *
     * <p>A file of {@code torch.save} is read as data, and nothing in it is run. A tensor inside nested dictionaries or lists is named by
     * the keys and indices that lead to it, joined by dots.
     */
    public static TensorFile open(Path file) throws IOException {
        return Format.openAny(file);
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
        for (TensorStream tensor : tensors.values()) {
            tensor.requireCopyable();
        }
        switch (Format.byName(file)) {
            case NPZ -> Npz.writeStreams(file, tensors);
            case NPY -> {
                if (tensors.size() != 1) {
                    throw new IllegalArgumentException("%s: npy holds one tensor, not %d; use .npz or .safetensors"
                            .formatted(file, tensors.size()));
                }
                Npy.writeStream(file, tensors.values().iterator().next());
            }
            default -> Safetensors.writeStreams(file, tensors, metadata);
        }
    }

    /** Tells whether {@link #write} can put metadata in a file of this name. */
    public static boolean holdsMetadata(Path file) {
        return Format.byName(file) == Format.SAFETENSORS;
    }

    /** Returns the files that are read: the one that holds the tensors, or an index and then its shards. */
    public List<Path> paths() {
        return paths;
    }

    /** Returns the tensors' names, in the file's order. */
    public Set<String> names() {
        return tensors.keySet();
    }

    /** Returns the file's free-form text. Only safetensors has any. */
    public Map<String, String> metadata() {
        return metadata;
    }

    /**
     * Tells whether Mezzo has a dtype that holds a tensor's values. U16 is read as I32, and U32 as I64. There is none for
     * U64, complex numbers, some floats of 8 bits or fewer, NumPy's text, dates, records and objects, and the members of
     * an archive that are not arrays.
     */
    public boolean canRead(String name) {
        return find(name).type().isReadable();
    }

    /** Tells whether {@link #write} takes a tensor's stream, as it does any of numbers whose layout Mezzo knows. */
    public boolean canCopy(String name) {
        return !find(name).type().isOpaque();
    }

    /** Returns what to call a tensor's stored type in a listing, even if Mezzo cannot read it: "BF16", "U32", "C64". */
    public String typeName(String name) {
        return find(name).type().name();
    }

    /**
     * Returns the dtype that a tensor has once it is read.
     *
     * @throws UncheckedIOException unless {@link #canRead}
     */
    public DType dtype(String name) {
        return find(name).dtype();
    }

    /**
     * Returns the names of the scales and zero points that are stored beside a quantised tensor, whose values are codes
     * that mean nothing without them. For other tensors the list is empty.
     */
    public List<String> scalesOf(String name) {
        ElementType type = find(name).type();
        return type.dtype().isFloating() && type.bits() > Byte.SIZE ? List.of() : Scales.beside(this, name);
    }

    /** Returns a tensor's shape. */
    public Shape shape(String name) {
        return find(name).shape();
    }

    /**
     * Reads a tensor into the caller's memory scope. It is contiguous, and does not need the file to stay open.
     *
     * @throws IOException if its bytes are damaged, or unless {@link #canRead}
     */
    public Tensor read(String name) throws IOException {
        return stream(name).toTensor();
    }

    /** Returns a tensor that is read piece by piece, for as long as this file is open. */
    public TensorStream stream(String name) {
        TensorStream stored = find(name);
        return new TensorStream(new Origin(file).tensor(name), stored.type(), stored.shape(), receiver -> {
            if (closed) {
                throw new IllegalStateException("%s is closed; read its tensors before closing it".formatted(file));
            }
            stored.words().sendTo(receiver);
        });
    }

    /** Closes the file. Closing again does nothing. */
    @Override
    public void close() throws IOException {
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

    Map<String, Tensor> readAll() throws IOException {
        for (TensorStream tensor : tensors.values()) {
            tensor.requireReadable();
        }
        try (var _ = MemoryScope.open()) {
            Map<String, Tensor> all = new LinkedHashMap<>();
            for (String name : names()) {
                all.put(name, read(name));
            }
            all.replaceAll((_, tensor) -> tensor.keep());
            return all;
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
