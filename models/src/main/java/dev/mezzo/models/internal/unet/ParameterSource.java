package dev.mezzo.models.internal.unet;

import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.folder.StoredWeights;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.stream.Stream;

/** Where a UNet's parameters come from: a file, or PyTorch's initialisation. */
@FunctionalInterface
public interface ParameterSource {
    /** Returns a parameter. A new one is drawn evenly from {@code low} to {@code high}. */
    Tensor get(String name, double low, double high, Size... shape) throws IOException;

    static ParameterSource drawn(Generator random) {
        return (_, low, high, shape) -> random.uniform(
                low, high, Stream.of(shape).mapToLong(Size::value).toArray());
    }

    static ParameterSource stored(StoredWeights weights) {
        return (name, _, _, shape) -> {
            // Early versions of diffusers had other names for the layers of attention.
            String old = name.replace(".to_q.", ".query.")
                    .replace(".to_k.", ".key.")
                    .replace(".to_v.", ".value.")
                    .replace(".to_out.0.", ".proj_attn.");
            return weights.read(weights.has(old) ? old : name, shape);
        };
    }
}
