package dev.mezzo.io;

import com.fasterxml.jackson.core.JsonToken;
import dev.mezzo.io.spi.OwnFiles;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** A model that is split into several files, and the JSON index that tells which tensor is in which. */
final class Shards implements Closeable {
    private static final String WHOLE = "model.safetensors";
    private static final String INDEX = WHOLE + ".index.json";

    private static final String PICKLED = "pytorch_model.bin";

    private final Path index;
    private final Map<String, TensorFile> shards = new LinkedHashMap<>();

    private Shards(Path index) {
        this.index = index;
    }

    /** Returns the file that stands for a model's folder. As in transformers, safetensors come before pickles, and the whole model before an index. */
    static Path fileOf(Path folder) throws IOException {
        Output.recover(folder);
        return Stream.of(WHOLE, INDEX, PICKLED, PICKLED + ".index.json")
                .map(folder::resolve)
                .filter(file -> Files.exists(file, LinkOption.NOFOLLOW_LINKS))
                .findFirst()
                .orElseThrow(() -> new Origin(folder)
                        .refusal("this folder has neither %s nor %s nor %s; name a file of tensors or an index in it"
                                .formatted(WHOLE, INDEX, PICKLED)));
    }

    static TensorFile open(Path index) throws IOException {
        return TensorFile.adopt(new Shards(index), Shards::join);
    }

    private TensorFile join() throws IOException {
        Map<String, TensorStream> tensors = new LinkedHashMap<>();
        Map<String, String> homes = weightMap();
        for (Map.Entry<String, String> entry : homes.entrySet()) {
            String name = entry.getKey();
            Origin origin = new Origin(index).tensor(name);
            String home = entry.getValue();
            TensorFile shard = shard(origin, home);
            if (!shard.names().contains(name)) {
                throw origin.refusal("it is said to be in %s, which lacks it; fetch the index and its shards again"
                        .formatted(Origin.quote(home)));
            }
            tensors.put(name, shard.stream(name));
        }
        List<Path> paths = new ArrayList<>(List.of(index));
        Map<String, String> metadata = new LinkedHashMap<>();
        for (Map.Entry<String, TensorFile> named : shards.entrySet()) {
            TensorFile shard = named.getValue();
            // transformers loads all that a shard holds, whether or not the index lists it.
            for (String name : shard.names()) {
                String home = homes.computeIfAbsent(name, _ -> named.getKey());
                TensorStream first = tensors.computeIfAbsent(name, shard::stream);
                if (!home.equals(named.getKey()) && !first.hasSameBitsAs(shard.stream(name))) {
                    throw new Origin(index)
                            .tensor(name)
                            .refusal("%s and %s hold different values for it; fetch the index and its shards again"
                                    .formatted(Origin.quote(home), Origin.quote(named.getKey())));
                }
            }
            paths.addAll(shard.paths());
            shard.metadata().forEach(metadata::putIfAbsent);
        }
        return new TensorFile(paths, this, tensors, metadata);
    }

    private Map<String, String> weightMap() throws IOException {
        Origin origin = new Origin(index);
        if (Files.size(index) > JsonText.MAX_BYTES) {
            throw origin.refusal("it is over an index's limit of 100 MB; pass " + INDEX);
        }
        Map<String, String> homes = new LinkedHashMap<>();
        JsonText.readObject(origin, "the index", Files.readAllBytes(index), (field, json) -> {
            if (json.nextToken() == JsonToken.START_OBJECT && field.equals("weight_map")) {
                for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
                    homes.put(name, Objects.requireNonNullElse(json.nextTextValue(), ""));
                    json.skipChildren();
                }
            }
            json.skipChildren();
        });
        if (homes.isEmpty()) {
            throw origin.refusal("it has no weight_map; pass the model's folder, or its " + INDEX);
        }
        return homes;
    }

    /** An index comes with a download, and must lead to no other file of this machine, by a name or by a link. */
    private TensorFile shard(Origin origin, String name) throws IOException {
        if (!OwnFiles.staysInside(name)) {
            throw origin.refusal("it is said to be in %s; a shard must be a file beside the index, or in a folder there"
                    .formatted(Origin.quote(name)));
        }
        TensorFile shard = shards.get(name);
        if (shard == null) {
            Path path = index.resolveSibling(name);
            if (!Files.isRegularFile(path)) {
                throw origin.refusal(
                        "it is said to be in %s, which does not exist; fetch the index and its shards again"
                                .formatted(Origin.quote(name)));
            }
            if (!OwnFiles.belongsWith(path, index)) {
                throw origin.refusal(
                        "its shard %s is a link to %s, outside the model's folder; copy the file into the folder"
                                .formatted(Origin.quote(name), path.toRealPath()));
            }
            shard = Format.openShard(path);
            shards.put(name, shard);
        }
        return shard;
    }

    @Override
    public void close() throws IOException {
        for (TensorFile shard : shards.values()) {
            shard.close();
        }
    }
}
