package dev.mezzo.amp;

import dev.mezzo.core.DType;
import dev.mezzo.nn.Calibration;
import dev.mezzo.nn.Layer;
import dev.mezzo.nn.Layers;
import dev.mezzo.nn.NarrowableLayer;
import dev.mezzo.tensor.Operation;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.OperationInfo;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A {@link Rule} for each operation, by the name of its {@code Tensor} method, with exceptions for some layers. It may also
 * name a precision, and formats for the layers' weights. An immutable value.
 *
 * {@snippet :
 * Policy policy = Policy.standard().with("matmul", Rule.NEVER, "layers.*.attention").exceptLayer("head");
 * }
 *
 * <p>A path names layers as a {@link Trace} and their parameters' names spell them, and takes in their children. A
 * {@code *} stands for any text within one name. A dot at the end leaves the children out, and "." alone is the model itself.
 */
public final class Policy {
    private static final Policy STANDARD = new Policy(PolicyContent.of(Presets.STANDARD, Rule.NEVER));
    private static final Policy PYTORCH_CPU = new Policy(PolicyContent.of(Presets.PYTORCH_CPU, Rule.FOLLOW));
    private static final Policy PYTORCH_CUDA = new Policy(PolicyContent.of(Presets.PYTORCH_CUDA, Rule.FOLLOW));
    private static final Policy TVM_RELAX = new Policy(PolicyContent.of(Presets.TVM_RELAX, Rule.NEVER));

    final PolicyContent content;

    Policy(PolicyContent content) {
        this.content = content;
    }

    /** Returns Mezzo's own policy: products are low, cheap operations follow, and the rest see what they always would. */
    public static Policy standard() {
        return STANDARD;
    }

    /** Returns the lists of {@code torch.autocast("cpu")}. Unlisted operations follow. */
    public static Policy pytorchCpu() {
        return PYTORCH_CPU;
    }

    /** Returns the lists of {@code torch.autocast("cuda")}. Unlisted operations follow. */
    public static Policy pytorchCuda() {
        return PYTORCH_CUDA;
    }

    /** Returns the lists of TVM Relax's {@code ToMixedPrecision}. Unlisted operations are {@link Rule#NEVER}. */
    public static Policy tvmRelax() {
        return TVM_RELAX;
    }

    /**
     * Returns this policy with another rule for a built-in operation.
     *
     * @throws IllegalArgumentException if there is no such operation, or it is a view or a cast
     */
    public Policy with(String operation, Rule rule) {
        return new Policy(content.with(builtIn(operation), given(rule)));
    }

    /** As {@link #with(String, Rule)}, within a path. It overrides a rule without a path, and those of earlier paths. */
    public Policy with(String operation, Rule rule, String path) {
        return new Policy(content.with(builtIn(operation), given(rule), LayerPattern.parse("Policy.with", path)));
    }

    private static Rule given(Rule rule) {
        return Objects.requireNonNull(rule, "Policy.with: the rule is null");
    }

    private static String builtIn(String operation) {
        OperationInfo info = OperationInfo.builtIns().get(operation);
        if (info != null && !info.hasRule()) {
            throw new IllegalArgumentException(
                    ("Policy.with: '%s' is a view, a copy or an explicit cast, which autocast"
                                    + " never recasts; set the rule of the operation that makes its input")
                            .formatted(operation));
        }
        if (info == null) {
            List<OperationInfo> known = OperationInfo.builtIns().values().stream()
                    .filter(OperationInfo::hasRule)
                    .toList();
            throw new IllegalArgumentException(
                    "Policy.with: there is no operation '%s'; pass your own as its Operation, or name one of %s"
                            .formatted(operation, known));
        }
        return operation;
    }

    /** Returns this policy with a rule for an operation of your own. */
    public Policy with(Operation operation, Rule rule) {
        return new Policy(content.with(OperationInfo.of(operation).key(), given(rule)));
    }

    /** As {@link #with(String, Rule, String)}, for an operation of your own. */
    public Policy with(Operation operation, Rule rule, String path) {
        return new Policy(
                content.with(OperationInfo.of(operation).key(), given(rule), LayerPattern.parse("Policy.with", path)));
    }

    /**
     * Returns this policy with autocast off inside a layer and its children, whatever their rules, which keeps an f32 layer in f32.
     *
     * @param path such as "blocks.0.qkv", without a dot at its end
     */
    public Policy exceptLayer(String path) {
        if (List.of(path.split("\\.", -1)).contains("")) {
            throw new IllegalArgumentException(
                    "Policy.exceptLayer: '%s' is no layer's path; pass one such as blocks.0.qkv, or use Autocast.off()"
                            .formatted(path));
        }
        return new Policy(content.except(new LayerPattern(path)));
    }

    /**
     * Returns this policy with a format for the weights of the linear layers and embeddings within a path, which overrides those of earlier paths. It takes effect in {@link #applyTo}.
     *
     * @param format null to leave them wide
     */
    public Policy withWeights(@Nullable ScaledFormat format, String path) {
        return new Policy(
                content.withWeights(Optional.ofNullable(format), LayerPattern.parse("Policy.withWeights", path)));
    }

    /** Returns this policy with the dtype that {@link Autocast#to(Policy)} lowers to: {@code F16}, {@code BF16}, {@code I8}, or {@code F32} for none. */
    public Policy withPrecision(DType dtype) {
        return new Policy(content.withPrecision(AutocastSettings.requirePrecision(dtype)));
    }

    /** Returns this policy for weights that a {@link Calibration} narrows, as a search with one finds it. Rounding them to nearest is then refused. */
    public Policy withCalibration() {
        return new Policy(content.withCalibration());
    }

    /** Tells whether this policy's formats hold only for calibrated weights. */
    public boolean needsCalibration() {
        return content.calibrated();
    }

    /** Returns the dtype that this policy was made for, if it names one. */
    public Optional<DType> precision() {
        return content.precision();
    }

    /** Returns the rule for an operation, outside the layers that have exceptions. A name that no built-in operation has is that of one of your own. */
    public Rule rule(String operation) {
        return content.rule(key(operation));
    }

    /** Returns the rule for an operation in the layer that has this path in {@link Layers#all}. */
    public Rule rule(String operation, String layer) {
        return content.excepts(path -> path.test(layer))
                ? Rule.NEVER
                : content.rule(key(operation), path -> path.test(layer));
    }

    private static String key(String operation) {
        return OperationInfo.builtIns().containsKey(operation) ? operation : OperationInfo.OWN + operation;
    }

    /** Returns the format for the weight of the layer that has this path in {@link Layers#all}; empty if it stays wide. */
    public Optional<ScaledFormat> weights(String layer) {
        return content.weights().find(path -> path.test(layer), Optional.empty());
    }

    /** Tells whether this policy gives any weight a format. */
    public boolean narrowsWeights() {
        return content.weights().lines().stream().anyMatch(line -> line.value().isPresent());
    }

    /**
     * Checks this policy's paths against a model, and then {@linkplain Layers#narrow narrows} the weights that it has formats
     * for. Tied weights all take the first format that one of them has, and those that are scaled already stay as they are.
     *
     * @throws IllegalArgumentException naming the paths that match no layer, before it changes anything
     */
    public void applyTo(Layer model) {
        applyTo(model, Calibration.NONE);
    }

    /** As {@link #applyTo(Layer)}, with the codes that suit some sample inputs best. */
    public void applyTo(Layer model, Calibration calibration) {
        Map<String, NarrowableLayer> layers = Layers.narrowable(model);
        requireMatched(content.autocastPaths(), Layers.all(model).keySet(), "layer");
        requireMatched(content.weights().paths(), layers.keySet(), "linear layer or embedding");
        layers.values().removeIf(layer -> layer.scaledWeight() != null);
        Map<Tensor, ScaledFormat> formats = new HashMap<>();
        layers.forEach((path, layer) -> weights(path).ifPresent(format -> formats.putIfAbsent(layer.weight(), format)));
        Map<String, ScaledFormat> chosen = new HashMap<>();
        layers.forEach((path, layer) -> chosen.computeIfAbsent(path, _ -> formats.get(layer.weight())));
        if (!chosen.isEmpty()) {
            if (needsCalibration() && calibration.equals(Calibration.NONE)) {
                throw new IllegalArgumentException(
                        "Policy.applyTo: this policy was found for calibrated weights, and plain rounding would exceed its tolerance; pass a Calibration too");
            }
            Layers.narrow(model, path -> Optional.ofNullable(chosen.get(path)), calibration);
        }
    }

    private static void requireMatched(Stream<LayerPattern> paths, Set<String> layers, String kind) {
        LayerPattern.requireNone(
                paths.filter(path -> layers.stream().noneMatch(path)),
                kind + " of this model",
                layers.stream()
                        .max(Comparator.comparingInt(String::length))
                        .map(path -> "'" + path + "'")
                        .orElse("those of Layers.all"));
    }

    /** Returns the text form, which has a version, and which {@link #parse} reads in this release and in every later one. */
    public String toText() {
        return PolicyText.write(content);
    }

    /**
     * Reads what {@link #toText} or a person wrote.
     *
     * @throws IllegalArgumentException naming the line at fault
     */
    public static Policy parse(String text) {
        return PolicyText.read(text);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return this == other || (other instanceof Policy that && content.equals(that.content));
    }

    @Override
    public int hashCode() {
        return content.hashCode();
    }

    @Override
    public String toString() {
        return toText().lines().skip(1).collect(Collectors.joining("; ", "Policy[", "]"));
    }
}
