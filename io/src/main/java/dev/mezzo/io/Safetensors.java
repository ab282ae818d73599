package dev.mezzo.io;

import dev.mezzo.io.SafetensorsHeader.Entry;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Loads and saves safetensors files: named tensors of any dtype, and text about them. {@link TensorFile} reads the text
 * or some of the tensors, or streams them.
 */
public final class Safetensors {
    private Safetensors() {}

    /**
     * Reads every tensor, in the file's order, into the caller's memory scope.
     *
     * @throws IOException also if Mezzo {@linkplain TensorFile#canRead cannot read} one of them
     */
    public static Map<String, Tensor> load(Path file) throws IOException {
        try (TensorFile opened = Format.SAFETENSORS.open(file)) {
            return opened.readAll();
        }
    }

    /**
     * Writes tensors of any layout, in the map's order, and replaces the file atomically.
     *
     * @throws IllegalArgumentException for the name "__metadata__", or over 100 MB of names and metadata
     */
    public static void save(Path file, Map<String, Tensor> tensors, Map<String, String> metadata) throws IOException {
        writeStreams(file, TensorStream.ofEach(tensors), metadata);
    }

    static TensorFile open(Path file) throws IOException {
        return TensorFile.adopt(FileChannel.open(file), channel -> {
            Origin origin = new Origin(file);
            Input input = Input.of(origin, channel, 0);
            SafetensorsHeader header = SafetensorsHeader.read(origin, input, channel.size());
            long data = input.position();
            Map<String, TensorStream> tensors = new LinkedHashMap<>();
            for (Entry entry : header.entries()) {
                ElementType type = entry.type();
                TensorStream.Source words = receiver -> {
                    Input elements = Input.of(origin, channel, data + entry.begin());
                    RawElements.read(
                            elements, type.word(), ByteOrder.LITTLE_ENDIAN, type.words(entry.shape()), receiver);
                };
                tensors.put(entry.name(), new TensorStream(origin.tensor(entry.name()), type, entry.shape(), words));
            }
            return new TensorFile(List.of(file), channel, tensors, header.metadata());
        });
    }

    static void writeStreams(Path file, Map<String, TensorStream> tensors, Map<String, String> metadata)
            throws IOException {
        // The format allows no gaps, so only putting wide elements first aligns them for readers that map the file.
        List<Map.Entry<String, TensorStream>> widestFirst = tensors.entrySet().stream()
                .sorted(Comparator.comparingInt(
                        named -> -named.getValue().type().bits()))
                .toList();
        Map<String, Entry> placed = new LinkedHashMap<>();
        long offset = 0;
        for (var named : widestFirst) {
            TensorStream tensor = named.getValue();
            placed.put(named.getKey(), new Entry(named.getKey(), tensor.type(), tensor.shape(), offset));
            offset = Math.addExact(offset, tensor.byteSize());
        }
        List<Entry> entries = tensors.keySet().stream().map(placed::get).toList();
        ByteBuffer header = new SafetensorsHeader(entries, metadata).encode(file);
        Output.to(file).withOverwrite(true).writeFile(out -> {
            RawElements.write(header, out);
            for (var named : widestFirst) {
                RawElements.write(named.getValue(), out);
            }
        });
    }
}
