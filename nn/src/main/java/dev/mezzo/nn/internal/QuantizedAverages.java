package dev.mezzo.nn.internal;

import dev.mezzo.core.DType;
import dev.mezzo.core.Shape;
import dev.mezzo.tensor.ScaledFormat;
import dev.mezzo.tensor.ScaledTensor;
import dev.mezzo.tensor.Tensor;
import dev.mezzo.tensor.spi.ParameterUpdate;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Adam's two averages in 8 bits: the codes and the scales of the gradient's, and those of the root of its square's. */
public final class QuantizedAverages {
    public static final List<String> WIDE_NAMES = List.of("exp_avg", "exp_avg_sq");

    private static final List<String> NAMES =
            List.of("exp_avg_codes", "exp_avg_scales", "exp_avg_root_codes", "exp_avg_root_scales");
    private static final ScaledFormat FORMAT = ParameterUpdate.AVERAGES;

    private QuantizedAverages() {}

    static Map<String, Shape> shapes(Shape parameter) {
        Shape scales = Shape.of(1, Math.ceilDiv(parameter.numel(), FORMAT.blockColumns()));
        Map<String, Shape> shapes = new LinkedHashMap<>();
        NAMES.forEach(name -> shapes.put(name, holdsCodes(name) ? parameter : scales));
        return shapes;
    }

    static boolean holdsCodes(String name) {
        return NAMES.indexOf(name) % 2 == 0;
    }

    /**
     * Replaces the entries of the other form, if they are all there and have the parameter's shape, and returns them.
     */
    static List<Tensor> convert(Map<String, Tensor> state, String prefix, Shape parameter, boolean quantized) {
        List<String> from =
                (quantized ? WIDE_NAMES : NAMES).stream().map(prefix::concat).toList();
        List<Tensor> old =
                from.stream().map(state::get).filter(Objects::nonNull).toList();
        if (old.size() < from.size()
                || !old.getFirst().shape().equals(parameter)
                || !old.get(old.size() / 2).shape().equals(parameter)) {
            return List.of();
        }
        List<Tensor> made = quantized
                ? quantized(old.get(0), old.get(1))
                : List.of(
                        widened(old.get(0), old.get(1)),
                        widened(old.get(2), old.get(3)).pow(2));
        from.forEach(state::remove);
        for (int i = 0; i < made.size(); i++) {
            state.put(prefix + (quantized ? NAMES : WIDE_NAMES).get(i), made.get(i));
        }
        return old;
    }

    private static List<Tensor> quantized(Tensor mean, Tensor square) {
        ScaledTensor first = ScaledTensor.of(mean.flatten(), FORMAT);
        ScaledTensor root = ScaledTensor.of(square.flatten().to(DType.F32).sqrt(), FORMAT);
        Tensor neverZero = root.codes().to(DType.F32).maximum(0x1p-9).to(DType.F8_E4M3);
        long[] sizes = mean.shape().toArray();
        return List.of(first.codes().reshape(sizes), first.scales(), neverZero.reshape(sizes), root.scales());
    }

    private static Tensor widened(Tensor codes, Tensor scales) {
        return ScaledTensor.ofParts(codes.flatten(), scales, FORMAT, Shape.of(codes.numel()))
                .toTensor()
                .reshape(codes.shape().toArray());
    }
}
