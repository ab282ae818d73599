package dev.mezzo.models.internal.family;

import dev.mezzo.models.internal.folder.Size;
import dev.mezzo.models.internal.folder.StoredWeights;
import dev.mezzo.models.internal.transformer.Norm;
import dev.mezzo.models.internal.transformer.Part;
import dev.mezzo.nn.Dropout;
import dev.mezzo.nn.Embedding;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Linear;
import dev.mezzo.tensor.Generator;
import dev.mezzo.tensor.MemoryScope;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Makes layers from stored tensors, and puts each at the path that its tensors have. One instance stands at one path. */
public final class Assembly {
    private final Tree tree;
    private final StoredWeights weights;
    private final String path;

    /** Makes the layer at one index of a list. */
    interface Repeated<T> {
        T at(Assembly at, int index) throws IOException;
    }

    /** The layers that have been made so far. */
    private static final class Tree {
        final Generator random = Generator.seeded(0);
        final Map<String, Layer> top = new LinkedHashMap<>();
        final Map<String, Part> parts = new HashMap<>();
        final List<Layer> drawn = new ArrayList<>();
    }

    Assembly(StoredWeights weights) {
        this(new Tree(), weights, "");
    }

    private Assembly(Tree tree, StoredWeights weights, String path) {
        this.tree = tree;
        this.weights = weights;
        this.path = path;
    }

    Assembly at(String name) {
        return new Assembly(tree, weights, pathOf(name));
    }

    private String pathOf(String name) {
        return path.isEmpty() || name.isEmpty() ? path + name : path + "." + name;
    }

    /** Returns the layers for the model itself to hold. */
    public Map<String, Layer> top() {
        return tree.top;
    }

    /** Returns the layers that had no stored tensors. */
    public List<Layer> drawn() {
        return List.copyOf(tree.drawn);
    }

    /** Returns what dropout draws from. */
    public Generator random() {
        return tree.random;
    }

    Part part() {
        return part(path);
    }

    private Part part(String fullPath) {
        Part part = tree.parts.get(fullPath);
        if (part == null) {
            part = mount(fullPath, new Part());
            tree.parts.put(fullPath, part);
        }
        return part;
    }

    public <L extends Layer> L add(String name, L layer) {
        return mount(pathOf(name), layer);
    }

    private <L extends Layer> L mount(String fullPath, L layer) {
        int dot = fullPath.lastIndexOf('.');
        if (dot < 0) {
            tree.top.put(fullPath, layer);
        } else {
            part(fullPath.substring(0, dot)).add(fullPath.substring(dot + 1), layer);
        }
        return layer;
    }

    public boolean has(String layer) {
        return weights.has(pathOf(layer + ".weight"));
    }

    Tensor weight(String layer, Size... shape) throws IOException {
        return weights.read(pathOf(layer + ".weight"), shape);
    }

    boolean hasWeight(String layer, Tensor values, Size... shape) throws IOException {
        return weights.matches(pathOf(layer + ".weight"), values, shape);
    }

    private Tensor bias(String layer, Size size) throws IOException {
        return weights.read(pathOf(layer + ".bias"), size);
    }

    public StoredWeights weights() {
        return weights;
    }

    /** A layer of a block, or the head that predicts tokens. These are the ones that are narrowed. */
    Linear linear(String name, Size in, Size out) throws IOException {
        return linear(name, in, out, true);
    }

    Linear linear(String name, Size in, Size out, boolean hasBias) throws IOException {
        return linear(name, in, out, hasBias, true);
    }

    /** A layer of a small head, which is scaled only if it is stored so. */
    Linear headLinear(String name, Size in, Size out, boolean hasBias) throws IOException {
        return linear(name, in, out, hasBias, false);
    }

    private Linear linear(String name, Size in, Size out, boolean hasBias, boolean large) throws IOException {
        ScaledTensor scaled = scaledWeight(name, out, in, large);
        return add(
                name,
                scaled == null
                        ? new Linear(weight(name, out, in), hasBias ? bias(name, out) : null)
                        : new Linear(scaled, hasBias ? bias(name, out) : null));
    }

    @Nullable
    ScaledTensor scaledWeight(String layer, Size rows, Size columns, boolean large) throws IOException {
        return weights.readScaled(pathOf(layer + ".weight"), List.of(pathOf(layer)), rows, columns, large, false);
    }

    /** Starts a layer as transformers does. */
    Linear drawnLinear(String name, Size in, Size out, boolean hasBias, double deviation, Generator random) {
        Linear layer = new Linear(
                random.normal(0, deviation, out.value(), in.value()), hasBias ? Tensor.zeros(out.value()) : null);
        tree.drawn.add(layer);
        return add(name, layer);
    }

    Layer transposedLinear(String name, Size in, Size out) throws IOException {
        ScaledTensor scaled = weights.readScaled(pathOf(name + ".weight"), List.of(pathOf(name)), out, in, true, true);
        return add(
                name,
                scaled == null
                        ? Linear.transposed(byOutput(name, in, out), bias(name, out))
                        : new Linear(scaled, bias(name, out)));
    }

    /** Reads a matrix [in, out] with each output's weights together in memory, as panels need them. */
    private Tensor byOutput(String name, Size in, Size out) throws IOException {
        try (var _ = MemoryScope.open()) {
            return weight(name, in, out)
                    .transpose(0, 1)
                    .contiguous()
                    .transpose(0, 1)
                    .keep();
        }
    }

    Layer layerNorm(String name, Size width, double epsilon) throws IOException {
        return layerNorm(name, width, epsilon, true);
    }

    Layer layerNorm(String name, Size width, double epsilon, boolean hasBias) throws IOException {
        return add(name, new Norm(Norm.Kind.LAYER, weight(name, width), hasBias ? bias(name, width) : null, epsilon));
    }

    /** Starts a norm of a new head. */
    Layer newLayerNorm(String name, Size width, double epsilon, boolean hasBias) {
        return add(
                name,
                new Norm(
                        Norm.Kind.LAYER,
                        Tensor.ones(width.value()),
                        hasBias ? Tensor.zeros(width.value()) : null,
                        epsilon));
    }

    Layer rmsNorm(String name, Size width, double epsilon) throws IOException {
        return add(name, new Norm(Norm.Kind.RMS, weight(name, width), null, epsilon));
    }

    Embedding embedding(String name, Size count, Size width) throws IOException {
        return embedding(name, count, width, OptionalLong.empty());
    }

    /** A table whose row for padding, if it has one, does not learn. */
    Embedding embedding(String name, Size count, Size width, OptionalLong padding) throws IOException {
        ScaledTensor scaled = scaledWeight(name, count, width, false);
        if (scaled != null) {
            return add(name, new Embedding(scaled));
        }
        Tensor table = weight(name, count, width);
        return add(name, padding.isPresent() ? new Embedding(table, padding.getAsLong()) : new Embedding(table));
    }

    /** The table of tokens, whose row for padding does not learn. A tied one may be stored under the name of the head alone. */
    Embedding tokens(String name, Size count, Size width, long[] padding, boolean tied) throws IOException {
        boolean onlyHead = tied && !has(name) && weights.has("lm_head.weight");
        String stored = onlyHead ? "lm_head.weight" : pathOf(name + ".weight");
        List<String> layers = tied ? List.of(pathOf(name), "lm_head") : List.of(pathOf(name));
        ScaledTensor scaled = weights.readScaled(stored, layers, count, width, true, false);
        if (scaled != null) {
            return add(name, new Embedding(scaled));
        }
        Tensor table = weights.read(stored, count, width);
        return add(
                name,
                padding.length == 1 && padding[0] < count.value()
                        ? new Embedding(table, padding[0])
                        : new Embedding(table));
    }

    UnaryOperator<Tensor> dropout(String name, double probability) {
        return probability == 0 ? UnaryOperator.identity() : add(name, new Dropout(probability, random()))::forward;
    }

    /** Checks the length of a list of layers. It reads no tensor, so it can come first. */
    void expect(String name, Size count) throws IOException {
        weights.requireCount(pathOf(name), count);
    }

    <T> List<T> list(String name, Size count, Repeated<T> element) throws IOException {
        List<T> elements = new ArrayList<>();
        for (int i = 0; i < count.value(); i++) {
            elements.add(element.at(at(name + "." + i), i));
            weights.requireAllRead(pathOf(name + "." + i));
        }
        return elements;
    }
}
