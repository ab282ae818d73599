package dev.mezzo.io;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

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

    /** Gives the rows of a matrix, some at a time. */
    @FunctionalInterface
    public interface RowSource {
        /** Returns the next rows as a matrix, or null after the last. Every tensor made here is freed once it is written. */
        @Nullable
        Tensor next() throws IOException;
    }

    /**
     * Writes a matrix that need not fit in memory, and whose number of rows need not be known. Returns that number.
     *
     * @throws IllegalArgumentException if the source returns another dtype or width
     */
    public static long saveRows(Output output, DType dtype, long width, RowSource source) throws IOException {
        long[] rows = {0};
        output.writeFile(out -> {
            // Padding gives the header of every matrix the same length, so it can be written again at the end.
            RawElements.write(NpyHeader.encode(output.path(), ElementType.of(dtype), Shape.of(0, width)), out);
            while (true) {
                try (var _ = MemoryScope.open()) {
                    Tensor part = source.next();
                    if (part == null) {
                        break;
                    } else if (part.dtype() != dtype || part.shape().rank() != 2 || part.size(1) != width) {
                        throw new IllegalArgumentException("saveRows: got %s %s; return %s [rows, %d]"
                                .formatted(part.dtype(), part.shape(), dtype, width));
                    }
                    RawElements.write(TensorStream.of(part), out);
                    rows[0] += part.size(0);
                }
            }
            RawElements.write(
                    NpyHeader.encode(output.path(), ElementType.of(dtype), Shape.of(rows[0], width)), out.position(0));
        });
        return rows[0];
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
            RawElements.write(header, out);
            RawElements.write(tensor, out);
        });
    }

    private static String nameOf(Path file) {
        return String.valueOf(file.getFileName()).replaceFirst("(?i)\\.npy$", "");
    }
}
