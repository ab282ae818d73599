package dev.mezzo.models;

import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.saving.WeightCheck;
import dev.mezzo.models.internal.transformer.Adapter;
import dev.mezzo.models.internal.unet.ParameterSource;
import dev.mezzo.models.internal.unet.UNetBody;
import dev.mezzo.models.internal.unet.UNetConfig;
import dev.mezzo.models.internal.unet.UNetFolder;
import dev.mezzo.nn.MultiInputLayer;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;

/**
 * The network of a diffusion model: diffusers' {@code UNet2DConditionModel}, as Stable Diffusion 1 and 2 have it, or its
 * {@code UNet2DModel}. The parameters have the names that they have in diffusers. Many threads may run one model.
 *
 * {@snippet :
 * UNet unet = UNet.load(Path.of("stable-diffusion-v1-5"));
 * Tensor prediction = unet.forward(latents, timesteps, context);
 * }
 */
public final class UNet extends MultiInputLayer {
    private final UNetBody body;
    private final WeightCheck weights;

    private UNet(UNetBody body) {
        this.body = body;
        body.top().forEach(this::child);
        this.weights = new WeightCheck(this);
    }

    /**
     * Reads a UNet's folder, or a pipeline's that has it as "unet". The model starts in evaluation mode, and its weights
     * keep their stored dtype. The fp16 variant is read if there is no other.
     *
     * @throws IOException naming the field, if the config has an option that Mezzo lacks
     */
    public static UNet load(Path folder) throws IOException {
        UNet model = new UNet(UNetFolder.read(folder));
        model.eval();
        return model;
    }

    /**
     * Makes a new {@code UNet2DModel} with PyTorch's initialisation, in training mode. It has one layer in each block, 8
     * groups in each norm, and one head of attention in the middle.
     *
     * @param widths the channels at each size of image, from the largest to the smallest; each is a multiple of 8
     */
    public static UNet create(int inChannels, int outChannels, List<Integer> widths, Generator random) {
        if (inChannels < 1
                || outChannels < 1
                || widths.isEmpty()
                || widths.size() > UNetConfig.MAX_LEVELS
                || widths.stream().anyMatch(width -> width < 1 || width % UNetConfig.SMALL_GROUPS != 0)) {
            throw new IllegalArgumentException(
                    "UNet.create: cannot take %d channels to %d through the widths %s; pass positive channels, and 1 to %d positive multiples of %d"
                            .formatted(
                                    inChannels, outChannels, widths, UNetConfig.MAX_LEVELS, UNetConfig.SMALL_GROUPS));
        }
        UNetConfig config = UNetConfig.small(inChannels, outChannels, widths);
        try (var _ = MemoryScope.open()) {
            return new UNet(UNetBody.of(config, ParameterSource.drawn(random), random));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /**
     * Returns an unconditional model's prediction for a sample [batch, channels, height, width], whose sides may be any.
     *
     * @param timesteps one for the whole batch, or one for each image; whole numbers or not
     */
    public Tensor forward(Tensor sample, Tensor timesteps) {
        return predict(List.of(sample, timesteps));
    }

    /**
     * As {@link #forward(Tensor, Tensor)}, for a conditional model.
     *
     * @param context what the images attend to, such as a text's vectors: [batch, length, cross_attention_dim]
     */
    public Tensor forward(Tensor sample, Tensor timesteps, Tensor context) {
        return predict(List.of(sample, timesteps, context));
    }

    private Tensor predict(List<Tensor> inputs) {
        return runMany(inputs, given -> {
                    Tensor sample = given.get(0);
                    List<Tensor> context = given.subList(2, given.size());
                    requireSample(sample, given.get(1));
                    requireContext(context, sample.size(0));
                    return List.of(body.apply(sample, given.get(1), context));
                })
                .getFirst();
    }

    private void requireSample(Tensor sample, Tensor timesteps) {
        long channels = body.config().in().value();
        if (sample.rank() != 4 || sample.size(1) != channels || !sample.dtype().isFloating()) {
            throw new IllegalArgumentException(
                    "UNet.forward: the sample is %s of shape %s; pass floating-point images [batch, %d, height, width]"
                            .formatted(sample.dtype(), sample.shape(), channels));
        }
        if (timesteps.rank() > 1 || (timesteps.numel() != 1 && timesteps.numel() != sample.size(0))) {
            throw new IllegalArgumentException(
                    "UNet.forward: the timesteps have the shape %s; pass one, or [%d] with one for each image"
                            .formatted(timesteps.shape(), sample.size(0)));
        }
    }

    private void requireContext(List<Tensor> given, long batch) {
        Size width = body.config().context();
        if (width == null) {
            if (!given.isEmpty()) {
                throw new IllegalArgumentException(
                        "UNet.forward: a UNet2DModel takes no context; call forward(sample, timesteps)");
            }
            return;
        }
        Tensor context = given.isEmpty() ? null : given.getFirst();
        if (context == null
                || context.rank() != 3
                || context.size(0) != batch
                || context.size(1) == 0
                || context.size(2) != width.value()) {
            throw new IllegalArgumentException("UNet.forward: the context %s; pass one of shape [%d, length, %d]"
                    .formatted(
                            context == null ? "is missing" : "has the shape " + context.shape(), batch, width.value()));
        }
    }

    /** Returns the size of a context's last dimension, which is "cross_attention_dim", or 0 if the model takes none. */
    public long contextWidth() {
        Size width = body.config().context();
        return width == null ? 0 : width.value();
    }

    /** Returns what the model's dropout draws from. Put it in a checkpoint to resume a training loop exactly. */
    public Generator generator() {
        return body.random();
    }

    /**
     * Writes a folder that Mezzo and diffusers load. It replaces a model that is there, and refuses any other folder that
     * is not empty. After a failure, the folder has the old model or the new one, whole.
     *
     * <p>{@link Lora} adapters are merged into f32 weights in the file, and stay as they are in this model.
     */
    public void save(Path folder) throws IOException {
        weights.requireSavable();
        Adapter.scaledLayers(this).forEach((path, _) -> {
            throw new IllegalStateException(
                    "save: '%s' has a narrowed weight, which diffusers cannot load; save the model's state() with Safetensors.save"
                            .formatted(path));
        });
        UNetFolder.write(folder, body.config(), this);
    }
}
