package dev.mezzo.io;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;

/** The open files that hold one model's weights: plain safetensors, the shards of an index, or a checkpoint. */
final class WeightFiles implements AutoCloseable {
    private static final String PLAIN = "model.safetensors";
    private static final String INDEX = PLAIN + ".index.json";
    private static final String MODEL_PART = "model.";
    private static final long MAX_INDEX_BYTES = 100 << 20;

    private final Map<Path, Safetensors> files = new HashMap<>();

    /** Opens what the path leads to, and returns its tensors by name. */
    Map<String, StoredTensor> list(Path path) throws IOException {
        if (Files.isDirectory(path)) {
            return list(path.resolve(Files.exists(path.resolve(INDEX)) ? INDEX : PLAIN));
        }
        return path.toString().endsWith(".json") ? listShards(path) : listFile(path);
    }

    private Map<String, StoredTensor> listFile(Path path) throws IOException {
        Safetensors file = open(path);
        String prefix = Checkpoint.isCheckpoint(path, file) ? MODEL_PART : "";
        Map<String, StoredTensor> tensors = new LinkedHashMap<>();
        for (String name : file.names()) {
            if (name.startsWith(prefix)) {
                tensors.put(name.substring(prefix.length()), new StoredTensor(file, name));
            }
        }
        if (tensors.isEmpty() && !prefix.isEmpty()) {
            throw new IOException("%s is a checkpoint with no part named 'model'; use Checkpoint.load".formatted(path));
        }
        return tensors;
    }

    private Map<String, StoredTensor> listShards(Path index) throws IOException {
        Map<String, StoredTensor> tensors = new LinkedHashMap<>();
        for (Map.Entry<String, JsonNode> entry : weightMap(index).properties()) {
            String name = entry.getKey();
            String shardName = entry.getValue().asText();
            // An index comes with a download, and must not lead to other files of this machine.
            if (!entry.getValue().isTextual() || !shardName.matches("[^/\\\\:\\x00]+")) {
                throw new IOException("%s puts %s in %s; a shard must be a file beside the index"
                        .formatted(index, name, entry.getValue()));
            }
            Safetensors shard = open(index.resolveSibling(shardName));
            if (!shard.names().contains(name)) {
                throw new IOException("%s puts %s in %s, which lacks it; fetch the index and its shards again"
                        .formatted(index, name, shardName));
            }
            tensors.put(name, new StoredTensor(shard, name));
        }
        return tensors;
    }

    private static JsonNode weightMap(Path index) throws IOException {
        if (Files.size(index) > MAX_INDEX_BYTES) {
            throw new IOException(
                    "%s is over an index's limit of %d MiB; pass %s".formatted(index, MAX_INDEX_BYTES >> 20, INDEX));
        }
        try (InputStream in = Files.newInputStream(index)) {
            JsonNode map = new ObjectMapper().readTree(in).path("weight_map");
            if (!map.isObject()) {
                throw new IOException("%s has no weight_map; pass %s".formatted(index, INDEX));
            }
            return map;
        } catch (JsonProcessingException e) {
            throw new IOException("%s is not JSON (%s); fetch it again".formatted(index, e.getOriginalMessage()), e);
        }
    }

    private Safetensors open(Path path) throws IOException {
        Safetensors file = files.get(path);
        if (file == null) {
            file = Safetensors.open(path);
            files.put(path, file);
        }
        return file;
    }

    @Override
    public void close() throws IOException {
        for (Safetensors file : files.values()) {
            file.close();
        }
    }
}
