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

/** A safetensors file: named tensors of any dtype, and text about them. */
public final class Safetensors extends TensorFile {
    private Safetensors(
            Path file, FileChannel channel, Map<String, TensorStream> tensors, Map<String, String> metadata) {
        super(file, channel, tensors, metadata);
    }

    /** Opens a file, to read some of its tensors or its metadata. */
    public static Safetensors open(Path file) throws IOException {
        Format.SAFETENSORS.require(file);
        return adopt(FileChannel.open(file), channel -> {
            Origin origin = new Origin(file);
            Input input = Input.of(origin, channel, 0);
            SafetensorsHeader header = SafetensorsHeader.read(origin, input, channel.size());
            long data = input.position();
            Map<String, TensorStream> tensors = new LinkedHashMap<>();
            for (Entry entry : header.entries()) {
                tensors.put(entry.name(), new TensorStream(entry.dtype(), entry.shape(), receiver -> {
                    Input elements = Input.of(origin, channel, data + entry.begin());
                    Elements.read(
                            elements,
                            entry.dtype(),
                            ByteOrder.LITTLE_ENDIAN,
                            entry.shape().numel(),
                            receiver);
                }));
            }
            return new Safetensors(file, channel, tensors, header.metadata());
        });
    }

    /** Reads every tensor, in the file's order, into the caller's memory scope. */
    public static Map<String, Tensor> load(Path file) throws IOException {
        try (Safetensors opened = open(file)) {
            return opened.readAll();
        }
    }

    /** Writes tensors of any layout, in the map's order, and replaces the file atomically. */
    public static void save(Path file, Map<String, Tensor> tensors, Map<String, String> metadata) throws IOException {
        writeStreams(file, streams(tensors), metadata);
    }

    static void writeStreams(Path file, Map<String, TensorStream> tensors, Map<String, String> metadata)
            throws IOException {
        // The format allows no gaps, so only putting wide elements first aligns them for readers that map the file.
        List<Map.Entry<String, TensorStream>> widestFirst = tensors.entrySet().stream()
                .sorted(Comparator.comparingInt(
                        named -> -named.getValue().dtype().byteSize()))
                .toList();
        Map<String, Entry> placed = new LinkedHashMap<>();
        long offset = 0;
        for (var named : widestFirst) {
            TensorStream tensor = named.getValue();
            placed.put(named.getKey(), new Entry(named.getKey(), tensor.dtype(), tensor.shape(), offset));
            offset = Math.addExact(offset, tensor.byteSize());
        }
        List<Entry> entries = tensors.keySet().stream().map(placed::get).toList();
        ByteBuffer header = new SafetensorsHeader(entries, metadata).encode(file);
        AtomicFile.write(file, out -> {
            Elements.write(header, out);
            for (var named : widestFirst) {
                Elements.write(named.getValue(), out);
            }
        });
    }
}
