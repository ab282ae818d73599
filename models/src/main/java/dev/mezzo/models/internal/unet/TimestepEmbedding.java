package dev.mezzo.models.internal.unet;

import dev.mezzo.amp.Autocast;
import dev.mezzo.core.DType;
import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Part;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.List;

/** Turns timesteps [batch] into vectors: sines and cosines, and then two linear layers. */
final class TimestepEmbedding {
    private static final double LONGEST_PERIOD = 10_000;

    private final Part part;
    private final Layer first;
    private final Layer second;
    private final float[] frequencies;
    private final boolean cosineFirst;
    private final boolean odd;

    TimestepEmbedding(LayerBuilder at, Size waves, UNetConfig.Time config) throws IOException {
        part = at.part();
        first = at.linear("linear_1", waves, config.width(), true);
        second = at.linear("linear_2", config.width(), config.width(), true);
        cosineFirst = config.cosineFirst();
        odd = waves.value() % 2 == 1;
        frequencies = new float[(int) (waves.value() / 2)];
        for (int i = 0; i < frequencies.length; i++) {
            // Rounded where diffusers rounds, since a timestep of 999 magnifies the last bit.
            float exponent = (float) -StrictMath.log(LONGEST_PERIOD) * i;
            frequencies[i] = (float) StrictMath.exp(exponent / (float) (frequencies.length - config.frequencyShift()));
        }
    }

    Tensor apply(Tensor timesteps) {
        return LayerBuilder.run(
                part,
                List.of(timesteps),
                given -> second.forward(first.forward(waves(given.getFirst())).silu()));
    }

    /** bf16 cannot tell 998 from 1000, so the angles are f32 under any autocast. */
    private Tensor waves(Tensor timesteps) {
        try (var _ = Autocast.off()) {
            Tensor angles = timesteps.to(DType.F32).unsqueeze(1).mul(Tensor.of(frequencies));
            List<Tensor> halves = List.of(angles.sin(), angles.cos());
            Tensor waves = Tensor.cat(cosineFirst ? halves.reversed() : halves, 1);
            return odd ? waves.pad(0, 1) : waves;
        }
    }
}
