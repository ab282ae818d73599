package dev.mezzo.io;

import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Map;

/** A NumPy file of one array, in any version, memory order and byte order. */
public final class Npy extends TensorFile {
    private Npy(Path file, FileChannel channel, TensorStream tensor) {
        super(file, channel, Map.of(nameOf(file), tensor), Map.of());
    }

    /** Opens a file. Its tensor is named as the file is, less ".npy". */
    public static Npy open(Path file) throws IOException {
        Format.NPY.require(file);
        return adopt(FileChannel.open(file), channel -> {
            Origin origin = new Origin(file);
            Input input = Input.of(origin, channel, 0);
            NpyHeader header = NpyHeader.read(origin, input, channel.size());
            TensorStream.Source elements =
                    receiver -> header.readElements(Input.of(origin, channel, input.position()), receiver);
            return new Npy(file, channel, new TensorStream(header.dtype(), header.shape(), elements));
        });
    }

    /** Reads a file's array into the caller's memory scope. */
    public static Tensor load(Path file) throws IOException {
        try (Npy opened = open(file)) {
            return opened.read(nameOf(file));
        }
    }

    /**
     * Writes a tensor of any layout, and replaces the file atomically.
     *
     * @throws IllegalArgumentException for BF16 and the fp8 dtypes, which NumPy lacks
     */
    public static void save(Path file, Tensor tensor) throws IOException {
        writeStream(file, TensorStream.of(tensor));
    }

    static void writeStream(Path file, TensorStream tensor) throws IOException {
        ByteBuffer header = NpyHeader.encode(file, tensor);
        AtomicFile.write(file, out -> {
            Elements.write(header, out);
            Elements.write(tensor, out);
        });
    }

    private static String nameOf(Path file) {
        return String.valueOf(file.getFileName()).replaceFirst("(?i)\\.npy$", "");
    }
}
