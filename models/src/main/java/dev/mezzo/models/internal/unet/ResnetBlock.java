package dev.mezzo.models.internal.unet;

import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Part;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Two convolutions with the timestep between them, added to their input. It is diffusers' {@code ResnetBlock2D}. */
final class ResnetBlock {
    private final Part part;
    private final Layer norm1;
    private final Layer conv1;
    private final Layer timeProjection;
    private final Layer norm2;
    private final Layer dropout;
    private final Layer conv2;
    private final @Nullable Layer shortcut;
    private final boolean scaleShift;
    private final double divisor;

    ResnetBlock(LayerBuilder at, UNetConfig config, Size in, UNetConfig.Level level, Generator random)
            throws IOException {
        UNetConfig.Resnets options = config.resnets();
        Size out = level.width();
        part = at.part();
        scaleShift = options.scaleShift();
        divisor = level.divisor();
        norm1 = at.groupNorm("norm1", options.groups(), in, options.epsilon());
        conv1 = at.conv("conv1", in, out, 3);
        timeProjection = at.linear("time_emb_proj", config.time().width(), scaleShift ? out.times(2) : out, true);
        norm2 = at.groupNorm("norm2", options.groups(), out, options.epsilon());
        dropout = at.add("dropout", new Dropout(options.dropout(), random));
        conv2 = at.conv("conv2", out, out, 3);
        shortcut = in.value() == out.value() ? null : at.conv("conv_shortcut", in, out, 1);
    }

    Tensor apply(Tensor images, Tensor time) {
        return LayerBuilder.run(part, List.of(images, time), given -> compute(given.get(0), given.get(1)));
    }

    private Tensor compute(Tensor images, Tensor time) {
        Tensor hidden = conv1.forward(norm1.forward(images).silu());
        Tensor shift = timeProjection.forward(time.silu()).unsqueeze(2).unsqueeze(3);
        if (scaleShift) {
            List<Tensor> halves = shift.chunk(2, 1);
            hidden = norm2.forward(hidden).mul(halves.get(0).add(1)).add(halves.get(1));
        } else {
            hidden = norm2.forward(hidden.add(shift));
        }
        Tensor sum =
                conv2.forward(dropout.forward(hidden.silu())).add(shortcut == null ? images : shortcut.forward(images));
        return divisor == 1 ? sum : sum.div(divisor);
    }
}
