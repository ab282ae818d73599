package dev.mezzo.models.internal.folder;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.mezzo.core.DType;
import dev.mezzo.io.TensorFile;
import dev.mezzo.io.TensorStream;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The "quantization_config" of a model, as it is read and written. The tensors themselves tell their kind of code and their
 * number of scales, so all that matters here is the size of a block, and whether the method needs more than scales.
 */
public final class Quantization {
    private static final String KEY = "quantization_config";

    /** In the metadata of the weights. It also says that every scaled matrix is [out, in], even in GPT-2. */
    private static final String VERSION_KEY = "mezzo.scaled_weights";

    private static final String VERSION = "1";
    private static final Set<String> METHODS = Set.of("compressed-tensors", "fp8", "fbgemm_fp8", "modelopt");

    /** The rows and columns that share a scale. */
    record BlockSize(long rows, long columns) {}

    private final String prefix;
    private final Map<String, BlockSize> byTarget = new HashMap<>();
    private final Set<BlockSize> all = new LinkedHashSet<>();

    /** Set if a group packs integers of another width than 4 bits into words. */
    private @Nullable Field otherWidth;

    /** Takes the path that the transformer has in a model with a head. */
    Quantization(Config config, String prefix) throws IOException {
        this.prefix = prefix;
        Field root = config.get(KEY);
        if (!root.isPresent()) {
            return;
        }
        Field method = root.object().get("quant_method");
        if (!method.isText() || !METHODS.contains(method.text())) {
            throw root.refusal(
                    "a model quantised by this method is not supported; use one in compressed-tensors' W4A16 or in fp8, or the one that it was made from");
        }
        Field transforms = root.get("transform_config");
        if (transforms.isPresent() && !transforms.names().isEmpty()) {
            throw transforms.refusal("rotated weights are not supported; use the model that this was made from");
        }
        if (root.get("weight_block_size").isPresent()) {
            all.add(blockSize(root.get("weight_block_size")));
        }
        Field groups = root.get("config_groups");
        for (String name : groups.isPresent() ? groups.names() : List.<String>of()) {
            readGroup(groups.get(name), root.get("format"));
        }
    }

    static boolean isIn(Config config) {
        return config.get(KEY).isPresent();
    }

    void requireFourBitIntegers() throws IOException {
        if (otherWidth != null) {
            throw otherWidth.refusal(
                    "packed integers are supported in 4 bits only (W4A16); use the model that this was made from");
        }
    }

    /** Adds the tensors that stand for a scaled weight in a file. Those of int4 are copies, in the caller's memory scope. */
    public static void store(String weight, ScaledTensor matrix, Map<String, TensorStream> tensors) {
        Tensor codes = matrix.codes();
        if (matrix.format().name().equals(ScaledFormat.INT4.name())) {
            tensors.put(
                    weight + ScaledWeights.SHAPE,
                    TensorStream.of(Tensor.of(matrix.shape().toArray())));
            codes = PackedWords.of(codes);
        }
        tensors.put(weight + (matrix.codes().dtype() == DType.U8 ? ScaledWeights.PACKED : ""), TensorStream.of(codes));
        tensors.put(weight + ScaledWeights.SCALES.getFirst(), TensorStream.of(matrix.scales()));
    }

    private void readGroup(Field group, Field format) throws IOException {
        Field structure = group.get("weights").get("block_structure");
        Field size = group.get("weights").get("group_size");
        BlockSize block = structure.isPresent()
                ? blockSize(structure)
                : new BlockSize(1, size.isPresent() && size.number() > 0 ? size.integer(Integer.MAX_VALUE) : 0);
        all.add(block);
        Field bits = group.get("weights").get("num_bits");
        Field layout = group.get("format").isText() ? group.get("format") : format;
        if (layout.isText() && layout.text().equals("pack-quantized") && bits.isPresent() && bits.number() != 4) {
            otherWidth = bits;
        }
        for (Field target : group.get("targets").isList() ? group.get("targets").list() : List.<Field>of()) {
            byTarget.put(target.text(), block);
        }
    }

    /** Reads [128, 128], or the older "128x128". */
    private static BlockSize blockSize(Field sizes) throws IOException {
        if (sizes.isText() && sizes.text().matches("\\d{1,9}x\\d{1,9}")) {
            String[] sides = sizes.text().split("x", -1);
            return new BlockSize(Long.parseLong(sides[0]), Long.parseLong(sides[1]));
        }
        return new BlockSize(
                sizes.list(2, 2).get(0).integer(Integer.MAX_VALUE),
                sizes.list().get(1).integer(Integer.MAX_VALUE));
    }

    /** Returns the blocks that a layer may have: its own if the config names it, and else those of every group. */
    Set<BlockSize> blocksOf(String layer) {
        BlockSize own = byTarget.getOrDefault(target(layer, prefix), byTarget.get(layer));
        return own == null ? all : Set.of(own);
    }

    /** A pattern, since transformers may load the transformer alone or under a head, whichever way it was saved. */
    private static String target(String layer, String prefix) {
        String plain = layer.startsWith(prefix + ".") ? layer.substring(prefix.length() + 1) : layer;
        return "re:(%s\\.)?%s$".formatted(prefix, plain.replace(".", "\\."));
    }

    /** Tells whether Mezzo wrote a file's scaled weights, and refuses a layout that it does not know. */
    static boolean isOwn(TensorFile file) throws IOException {
        String version = file.metadata().get(VERSION_KEY);
        if (version != null && !version.equals(VERSION)) {
            throw new FileSystemException(
                    file.paths().getFirst().toString(),
                    null,
                    "has scaled weights of layout %s, and this Mezzo reads layout %s; use a newer Mezzo"
                            .formatted(Field.quote(version), VERSION));
        }
        return version != null;
    }

    public static Map<String, String> metadata(boolean scaled) {
        return scaled ? new TreeMap<>(Map.of("format", "pt", VERSION_KEY, VERSION)) : Map.of("format", "pt");
    }

    /** Describes the scaled layers of a model, by their paths, in the manner of the compressed-tensors library. */
    public static void describe(Map<String, ScaledTensor> layers, String prefix, ObjectNode config) {
        config.remove(KEY);
        if (layers.isEmpty()) {
            return;
        }
        Map<ScaledFormat, List<String>> paths = new LinkedHashMap<>();
        new TreeMap<>(layers)
                .forEach((path, weight) -> paths.computeIfAbsent(weight.format(), _ -> new ArrayList<>())
                        .add(target(path, prefix)));
        ObjectNode root = config.putObject(KEY)
                .put("quant_method", "compressed-tensors")
                .put("quantization_status", "compressed");
        root.put(
                "format", paths.size() == 1 ? layoutOf(paths.keySet().iterator().next()) : "mixed-precision");
        ObjectNode groups = root.putObject("config_groups");
        paths.forEach((format, targets) -> {
            ObjectNode group = groups.putObject("group_" + groups.size()).put("format", layoutOf(format));
            targets.forEach(group.putArray("targets")::add);
            describe(format, group.putObject("weights"));
        });
    }

    private static String layoutOf(ScaledFormat format) {
        return switch (format.name()) {
            case "int8" -> "int-quantized";
            case "int4" -> "pack-quantized";
            case "e4m3" -> "float-quantized";
            case "mxfp8" -> "mxfp8-quantized";
            default -> "mxfp4-pack-quantized";
        };
    }

    private static void describe(ScaledFormat format, ObjectNode weights) {
        weights.put("type", format.name().startsWith("int") ? "int" : "float")
                .put("num_bits", format.name().endsWith("4") ? 4 : 8)
                .put("symmetric", true)
                .put("dynamic", false);
        if (format.name().startsWith("mx")) {
            weights.put("scale_dtype", "torch.uint8");
        }
        int rows = (int) Math.min(format.blockRows(), Integer.MAX_VALUE);
        int columns = (int) Math.min(format.blockColumns(), Integer.MAX_VALUE);
        if (columns == Integer.MAX_VALUE && (rows == 1 || rows == Integer.MAX_VALUE)) {
            weights.put("strategy", rows == 1 ? "channel" : "tensor");
        } else if (rows == 1) {
            weights.put("strategy", "group").put("group_size", columns);
        } else {
            weights.put("strategy", "block")
                    .putArray("block_structure")
                    .add(rows)
                    .add(columns);
        }
    }
}
