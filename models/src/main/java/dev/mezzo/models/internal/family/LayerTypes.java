package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;

/** The field "layer_types", which tells the blocks that have a sliding window. */
final class LayerTypes {
    static final String FULL = "full_attention";
    static final String SLIDING = "sliding_attention";

    private LayerTypes() {}

    /** Chooses those blocks by their indices. Older configs lack the field, and have a rule of their family's. */
    static IntPredicate sliding(Config config, Size layers, IntPredicate older) throws IOException {
        Field field = config.get("layer_types");
        if (!field.isPresent()) {
            return older;
        }
        List<Field> types = field.list();
        BitSet sliding = new BitSet();
        for (int i = 0; i < types.size(); i++) {
            sliding.set(i, Config.choose(types.get(i), types.get(i).text(), Map.of(FULL, false, SLIDING, true)));
        }
        if (!sliding.isEmpty() && types.size() != layers.value()) {
            throw field.mismatch("a list of %d, as %s says,".formatted(layers.value(), layers.source()));
        }
        return sliding::get;
    }
}
