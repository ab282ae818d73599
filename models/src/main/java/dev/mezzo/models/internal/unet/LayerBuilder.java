package dev.mezzo.models.internal.unet;

import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.transformer.Norm;
import dev.mezzo.models.internal.transformer.Part;
import dev.mezzo.nn.GroupNorm;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.ConvOptions;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Makes the layers under one path of a UNet, and puts each in its place. */
final class LayerBuilder {
    private final ParameterSource source;
    private final String prefix;
    private final Map<String, Layer> top;
    private final Map<String, LayerBuilder> inner = new HashMap<>();

    /** The layer at this path, unless that is the model itself. */
    private final @Nullable Part part;

    /** Starts at the model itself, whose children go into {@code top}. */
    LayerBuilder(ParameterSource source, Map<String, Layer> top) {
        this(source, "", top, null);
    }

    private LayerBuilder(ParameterSource source, String prefix, Map<String, Layer> top, @Nullable Part part) {
        this.source = source;
        this.prefix = prefix;
        this.top = top;
        this.part = part;
    }

    LayerBuilder at(String name) {
        return inner.computeIfAbsent(
                name, _ -> new LayerBuilder(source, prefix + name + ".", top, add(name, new Part())));
    }

    LayerBuilder at(String list, int index) {
        return at(list).at(Integer.toString(index));
    }

    Part part() {
        return Objects.requireNonNull(part);
    }

    /** Runs code as a layer, with its memory scope, its name in traces and its hooks. */
    static Tensor run(Part part, List<Tensor> inputs, Function<List<Tensor>, Tensor> code) {
        return part.runMany(inputs, given -> List.of(code.apply(given))).getFirst();
    }

    <L extends Layer> L add(String name, L layer) {
        if (part == null) {
            top.put(name, layer);
        } else {
            part.add(name, layer);
        }
        return layer;
    }

    Layer linear(String name, Size in, Size out, boolean hasBias) throws IOException {
        double bound = 1 / Math.sqrt((double) in.value());
        Tensor weight = source.get(prefix + name + ".weight", -bound, bound, out, in);
        return add(name, new Linear(weight, hasBias ? source.get(prefix + name + ".bias", -bound, bound, out) : null));
    }

    /** Makes a convolution that keeps the size of its images. */
    Layer conv(String name, Size in, Size out, int side) throws IOException {
        return conv(name, in, out, side, ConvOptions.DEFAULT.withPadding(side / 2));
    }

    Layer conv(String name, Size in, Size out, int side, ConvOptions options) throws IOException {
        double bound = 1 / Math.sqrt((double) in.value() * side * side);
        Size kernel = new Size(side, "the side of the filter");
        Tensor weight = source.get(prefix + name + ".weight", -bound, bound, out, in, kernel, kernel);
        return add(name, new Conv(weight, source.get(prefix + name + ".bias", -bound, bound, out), options));
    }

    Layer groupNorm(String name, int groups, Size width, double epsilon) throws IOException {
        return add(name, new GroupNorm(groups, ones(name, width), zeros(name, width), epsilon));
    }

    Layer layerNorm(String name, Size width) throws IOException {
        return add(name, new Norm(Norm.Kind.LAYER, ones(name, width), zeros(name, width), 1e-5));
    }

    private Tensor ones(String norm, Size width) throws IOException {
        return source.get(prefix + norm + ".weight", 1, 1, width);
    }

    private Tensor zeros(String norm, Size width) throws IOException {
        return source.get(prefix + norm + ".bias", 0, 0, width);
    }

    /** A convolution of given tensors. */
    private static final class Conv extends Layer {
        private final Tensor weight;
        private final Tensor bias;
        private final ConvOptions options;

        Conv(Tensor weight, Tensor bias, ConvOptions options) {
            this.weight = parameter("weight", weight);
            this.bias = parameter("bias", bias);
            this.options = options;
        }

        @Override
        protected Tensor compute(Tensor images) {
            return images.conv2d(weight, bias, options);
        }
    }
}
