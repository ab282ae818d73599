package dev.mezzo.models.internal.texts;

import dev.mezzo.core.DType;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.internal.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The ways in which sentence-transformers makes one vector of a text's many, in the order in which it joins them. */
enum Pooling {
    CLS("cls", "cls_token"),
    MAX("max", "max_tokens"),
    MEAN("mean", "mean_tokens"),
    MEAN_SQRT("mean_sqrt_len_tokens", "mean_sqrt_len_tokens"),
    WEIGHTED_MEAN("weightedmean", "weightedmean_tokens"),
    LAST("lasttoken", "lasttoken");

    private final String mode;
    private final String flag;

    Pooling(String mode, String flag) {
        this.mode = mode;
        this.flag = "pooling_mode_" + flag;
    }

    /** Reads "pooling_mode", which is a name or a list of them, or else the older flag for each way. */
    static List<Pooling> read(Config config) throws IOException {
        List<Pooling> chosen = new ArrayList<>();
        Field modes = config.get("pooling_mode");
        if (modes.isPresent()) {
            Map<String, Pooling> byMode = Stream.of(values()).collect(Collectors.toMap(way -> way.mode, way -> way));
            for (Field mode : modes.isList() ? modes.list(1, byMode.size()) : List.of(modes)) {
                chosen.add(Config.choose(mode, mode.text(), byMode));
            }
            return chosen;
        }
        for (Pooling way : values()) {
            if (config.flag(way.flag, way == MEAN)) {
                chosen.add(way);
            }
        }
        if (chosen.isEmpty()) {
            throw config.root().refusal("no pooling_mode is true; set one");
        }
        return chosen;
    }

    /** Pools {@code hidden}, [batch, length, width], over the places where {@code present} is true. */
    Tensor apply(Tensor hidden, Tensor present) {
        return Fusion.run(() -> pooled(hidden, present));
    }

    private Tensor pooled(Tensor hidden, Tensor present) {
        Tensor ones = present.to(DType.F32).unsqueeze(2);
        return switch (this) {
            case CLS -> hidden.select(1, 0);
            case MAX ->
                hidden.maskedFill(present.logicalNot().unsqueeze(2), -1e9).max(1);
            case MEAN -> hidden.mul(ones).sum(1).div(total(ones));
            case MEAN_SQRT -> hidden.mul(ones).sum(1).div(total(ones).sqrt());
            case WEIGHTED_MEAN -> {
                Tensor weights = ones.mul(
                        Tensor.arange(1, hidden.size(1) + 1, 1, DType.F32).unsqueeze(1));
                yield hidden.mul(weights).sum(1).div(total(weights));
            }
            case LAST -> Transformer.last(hidden, present);
        };
    }

    private static Tensor total(Tensor weights) {
        return weights.sum(1).maximum(1e-9);
    }
}
