package dev.mezzo.models.internal.texts;

import dev.mezzo.core.DType;
import dev.mezzo.models.internal.folder.Config;
import dev.mezzo.models.internal.transformer.Transformer;
import dev.mezzo.tensor.Fusion;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.text.json.Field;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The ways in which sentence-transformers makes one vector of a text's many, in the order in which it joins them. */
enum PoolingMode {
    CLS("cls", "cls_token"),
    MAX("max", "max_tokens"),
    MEAN("mean", "mean_tokens"),
    MEAN_SQRT("mean_sqrt_len_tokens", "mean_sqrt_len_tokens"),
    WEIGHTED_MEAN("weightedmean", "weightedmean_tokens"),
    LAST("lasttoken", "lasttoken");

    private final String mode;
    private final String flag;

    PoolingMode(String mode, String flag) {
        this.mode = mode;
        this.flag = "pooling_mode_" + flag;
    }

    /** Reads "pooling_mode", which is a name or a list of them, or else the older flag for each mode. */
    static List<PoolingMode> read(Config config) throws IOException {
        List<PoolingMode> chosen = new ArrayList<>();
        Field modes = config.get("pooling_mode");
        if (modes.isPresent()) {
            Map<String, PoolingMode> byMode =
                    Stream.of(values()).collect(Collectors.toMap(each -> each.mode, each -> each));
            for (Field mode : modes.isList() ? modes.list(1, byMode.size()) : List.of(modes)) {
                chosen.add(Config.choose(mode, mode.text(), byMode));
            }
            return chosen;
        }
        for (PoolingMode each : values()) {
            if (config.flag(each.flag, false)) {
                chosen.add(each);
            }
        }
        return chosen.isEmpty() ? List.of(MEAN) : chosen;
    }

    /** Pools {@code hidden}, [batch, length, width], over the places where {@code present} is true. */
    Tensor apply(Tensor hidden, Tensor present) {
        return Fusion.run(() -> pooled(hidden, present));
    }

    private Tensor pooled(Tensor hidden, Tensor present) {
        Tensor ones = present.to(DType.F32).unsqueeze(2);
        return switch (this) {
            case CLS -> Transformer.first(hidden, present);
            case MAX ->
                hidden.maskedFill(present.logicalNot().unsqueeze(2), -1e9).max(1);
            case MEAN -> hidden.mul(ones).sum(1).div(total(ones));
            case MEAN_SQRT -> hidden.mul(ones).sum(1).div(total(ones).sqrt());
            case WEIGHTED_MEAN -> {
                Tensor weights = ones.mul(
                        Tensor.arange(1, hidden.size(1) + 1, 1, DType.F32).unsqueeze(1));
                yield hidden.mul(weights).sum(1).div(total(weights));
            }
            case LAST -> Transformer.last(hidden, present).mul(ones.max(1));
        };
    }

    private static Tensor total(Tensor weights) {
        return weights.sum(1).maximum(1e-9);
    }
}
