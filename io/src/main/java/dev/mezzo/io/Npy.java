package dev.mezzo.io;

import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Loads and saves NumPy files of one array. {@link TensorFile} reads one's header alone, or streams it. */
public final class Npy {
    private Npy() {}

    /** Reads a file of any version, memory order and byte order into the caller's memory scope. */
    public static Tensor load(Path file) throws IOException {
        try (TensorFile opened = Format.NPY.open(file)) {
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

    static TensorFile open(Path file) throws IOException {
        return TensorFile.adopt(FileChannel.open(file), channel -> {
            Origin origin = new Origin(file);
            Input input = Input.of(origin, channel, 0);
            NpyHeader header = NpyHeader.read(origin, input, channel.size());
            TensorStream tensor = new TensorStream(
                    origin,
                    header.type(),
                    header.shape(),
                    receiver -> header.readElements(Input.of(origin, channel, input.position()), receiver));
            // The file has nothing else to offer.
            tensor.requireCopyable();
            return new TensorFile(List.of(file), channel, Map.of(nameOf(file), tensor), Map.of());
        });
    }

    static void writeStream(Path file, TensorStream tensor) throws IOException {
        ByteBuffer header = NpyHeader.encode(file, tensor);
        Output.to(file).withOverwrite(true).writeFile(out -> {
            Elements.write(header, out);
            Elements.write(tensor, out);
        });
    }

    private static String nameOf(Path file) {
        return String.valueOf(file.getFileName()).replaceFirst("(?i)\\.npy$", "");
    }
}
