package dev.mezzo.models.internal.unet;

import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.nn.Layer;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A UNet's layers, and the way of images through them: down, across the middle, and up beside the skip connections. */
public final class UNetBody {
    private final UNetConfig config;
    private final Generator random;
    private final Map<String, Layer> top;
    private final Layer convIn;
    private final TimestepEmbedding timeEmbedding;
    private final List<Resolution> down = new ArrayList<>();
    private final List<Stage> middle = new ArrayList<>();
    private final List<Resolution> up = new ArrayList<>();
    private final Layer normOut;
    private final Layer convOut;

    /** A residual block, and the attention after it. */
    private record Stage(ResnetBlock resnet, @Nullable SpatialAttention attention) {
        Tensor apply(Tensor images, Tensor time, List<Tensor> context) {
            Tensor hidden = resnet.apply(images, time);
            return attention == null ? hidden : attention.apply(hidden, context);
        }
    }

    /** The stages at one size of image, and the convolution that leads to the next size. */
    private record Resolution(List<Stage> stages, @Nullable Layer resampler) {}

    /** Builds the layers, or frees them all if that fails. Dropout draws from {@code random}. */
    public static UNetBody of(UNetConfig config, ParameterSource source, Generator random) throws IOException {
        Map<String, Layer> top = new LinkedHashMap<>();
        try {
            return new UNetBody(config, new LayerBuilder(source, top), top, random);
        } catch (IOException | RuntimeException e) {
            top.values().forEach(Layer::free);
            throw e;
        }
    }

    private UNetBody(UNetConfig config, LayerBuilder root, Map<String, Layer> top, Generator random)
            throws IOException {
        this.config = config;
        this.random = random;
        this.top = top;
        Size width = config.down().getFirst().width();
        convIn = root.conv("conv_in", config.in(), width, 3);
        timeEmbedding = new TimestepEmbedding(root.at("time_embedding"), width, config.time());
        Deque<Size> skips = new ArrayDeque<>(List.of(width));
        buildDown(root, skips);
        UNetConfig.Level level = config.middle();
        if (level != null) {
            middle.add(stage(root.at("mid_block"), 0, level.width(), level, true));
            middle.add(stage(root.at("mid_block"), 1, level.width(), level, false));
        }
        buildUp(root, skips);
        normOut = root.groupNorm(
                "conv_norm_out",
                config.resnets().groups(),
                width,
                config.resnets().epsilon());
        convOut = root.conv("conv_out", width, config.out(), 3);
    }

    private void buildDown(LayerBuilder root, Deque<Size> skips) throws IOException {
        ConvOptions halving = ConvOptions.DEFAULT.withStride(2).withPadding(config.downsamplePadding());
        for (UNetConfig.Level level : config.down()) {
            LayerBuilder at = root.at("down_blocks", down.size());
            List<Stage> stages = new ArrayList<>();
            for (int i = 0; i < level.layers(); i++) {
                stages.add(stage(at, i, skips.getFirst(), level, true));
                skips.push(level.width());
            }
            Layer resampler = null;
            if (down.size() < config.down().size() - 1) {
                resampler = at.at("downsamplers", 0).conv("conv", level.width(), level.width(), 3, halving);
                skips.push(level.width());
            }
            down.add(new Resolution(stages, resampler));
        }
    }

    private void buildUp(LayerBuilder root, Deque<Size> skips) throws IOException {
        Size width = skips.getFirst();
        for (UNetConfig.Level level : config.up()) {
            LayerBuilder at = root.at("up_blocks", up.size());
            List<Stage> stages = new ArrayList<>();
            for (int i = 0; i < level.layers(); i++) {
                Size skip = skips.pop();
                Size joined = new Size(width.value() + skip.value(), width.source() + " plus " + skip.source());
                stages.add(stage(at, i, joined, level, true));
                width = level.width();
            }
            up.add(new Resolution(
                    stages, skips.isEmpty() ? null : at.at("upsamplers", 0).conv("conv", width, width, 3)));
        }
    }

    private Stage stage(LayerBuilder at, int index, Size in, UNetConfig.Level level, boolean mayAttend)
            throws IOException {
        return new Stage(
                new ResnetBlock(at.at("resnets", index), config, in, level, random),
                mayAttend && level.heads() > 0 ? SpatialAttention.of(at.at("attentions", index), config, level) : null);
    }

    public UNetConfig config() {
        return config;
    }

    public Generator random() {
        return random;
    }

    /** Returns the model's children by their names. */
    public Map<String, Layer> top() {
        return top;
    }

    /** Returns the prediction. The context is one tensor in a conditional model, and none in another. */
    public Tensor apply(Tensor sample, Tensor timesteps, List<Tensor> context) {
        Tensor time = timeEmbedding.apply(timesteps.flatten());
        Tensor images = convIn.forward(config.centersInput() ? sample.mul(2).sub(1) : sample);
        Deque<Tensor> skips = new ArrayDeque<>(List.of(images));
        for (Resolution resolution : down) {
            for (Stage stage : resolution.stages) {
                images = stage.apply(images, time, context);
                skips.push(images);
            }
            if (resolution.resampler != null) {
                images =
                        resolution.resampler.forward(config.downsamplePadding() == 0 ? images.pad(0, 1, 0, 1) : images);
                skips.push(images);
            }
        }
        for (Stage stage : middle) {
            images = stage.apply(images, time, context);
        }
        for (Resolution resolution : up) {
            for (Stage stage : resolution.stages) {
                images = stage.apply(Tensor.cat(List.of(images, skips.pop()), 1), time, context);
            }
            if (resolution.resampler != null) {
                // Twice the size, unless a side was odd on the way down.
                Tensor next = skips.getFirst();
                images = resolution.resampler.forward(images.resizeNearest(next.size(2), next.size(3)));
            }
        }
        return convOut.forward(normOut.forward(images).silu());
    }
}
