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
import java.util.stream.Stream;

/** The open files that hold one model's weights: plain safetensors, the shards of an index, or a checkpoint. */
final class WeightFiles implements AutoCloseable {
    private static final String PLAIN = "model.safetensors";
    private static final String INDEX = PLAIN + ".index.json";
    private static final String MODEL_PART = "model.";
    private static final long MAX_INDEX_BYTES = 100 << 20;

    private final Map<Path, TensorFile> files = new HashMap<>();

    /** Opens what the path leads to, and returns its tensors by name. */
    Map<String, StoredTensor> list(Path path) throws IOException {
        if (Files.isDirectory(path)) {
            return list(Stream.of(INDEX, PLAIN)
                    .map(path::resolve)
                    .filter(Files::isRegularFile)
                    .findFirst()
                    .orElseThrow(() -> new Origin(path)
                            .refusal("this folder has neither %s nor %s; name a safetensors file or an index in it"
                                    .formatted(PLAIN, INDEX))));
        }
        return path.toString().endsWith(".json") ? listShards(path) : listFile(path);
    }

    private Map<String, StoredTensor> listFile(Path path) throws IOException {
        TensorFile file = open(path);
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
            Origin origin = new Origin(index).tensor(name);
            // An index comes with a download, and must not lead to other files of this machine.
            if (!entry.getValue().isTextual() || !shardName.matches("[^/\\\\:\\x00]+")) {
                throw origin.refusal("it is said to be in %s; a shard must be a file beside the index"
                        .formatted(Origin.quote(shardName)));
            }
            TensorFile shard = open(index.resolveSibling(shardName));
            if (!shard.names().contains(name)) {
                throw origin.refusal("it is said to be in %s, which lacks it; fetch the index and its shards again"
                        .formatted(Origin.quote(shardName)));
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

    private TensorFile open(Path path) throws IOException {
        TensorFile file = files.get(path);
        if (file == null) {
            file = Format.SAFETENSORS.open(path);
            files.put(path, file);
        }
        return file;
    }

    @Override
    public void close() throws IOException {
        for (TensorFile file : files.values()) {
            file.close();
        }
    }
}
